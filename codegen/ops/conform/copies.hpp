#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <llvm/ADT/SmallVector.h>

#include "codegen/base/call.hpp"
#include "templates/conform/params.cuh"

namespace tilejit::conform {

/// What an op's kernels need of one operand that its callers need not give them.
struct Need {
  enum class Kind {
    f32,                ///< Callers may give bf16 or f16 too.
    packed_i32,         ///< Callers may give i64 too, and any strides.
    packed_i32_or_i64,  ///< Callers may give any strides.
    aligned_rows,       ///< TMA must be able to address it. Callers may give any pitch and address.
    aligned_columns,
  };

  /// Unless a copy is required, there are slower kernels that can do without it.
  enum class Worth { required, faster, slower };

  std::string name;
  Kind kind;
  Worth worth = Worth::required;
};

/// A very large copy might not find the memory, so it is made only if it is required.
constexpr bool is_copied(Need::Worth worth, int64_t elements) {
  return worth == Need::Worth::required || (worth == Need::Worth::faster && elements <= 1 << 28);
}

/// The copies that one call needs. An operand that is missing, or wrong in some other way, is left
/// for the op's own checks to refuse. It allocates nothing, and reads no memory.
class Copies {
 public:
  Copies(std::span<const Need> needs, const Call& call, bool with_optional);

  bool empty() const { return copies_.empty(); }
  int64_t bytes() const { return bytes_; }

  /// Whether a matrix is copied, which may then be the weights.
  bool has_matrices() const;

  using OperandList = llvm::SmallVector<Operand, 24>;

  /// The call's operands, with the copies at this address in place of the originals. It leaves out
  /// the workspace.
  OperandList operands_at(uintptr_t address) const;

  ConformParams params_at(uintptr_t address) const;

  /// Refuses an original that is no valid view, or that overlaps one of these outputs.
  void check_originals(std::initializer_list<std::string_view> outputs) const;

 private:
  struct Copy {
    const Operand* original;
    Need::Kind kind;
    int64_t offset;
  };

  const Call& call_;
  llvm::SmallVector<Copy, kMostConformed> copies_;
  int64_t bytes_ = 0;
};

}  // namespace tilejit::conform
