#pragma once

// What the runtime knows of an op. A new op implements these two classes in a folder of its own,
// and adds a line to the table in ops.cpp.

#include <memory>
#include <string>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>

#include "codegen/json.hpp"
#include "codegen/target.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/tensor.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {

struct Call {
  llvm::ArrayRef<const Tensor*> operands;  ///< In the op's own order, an output last.
  LaunchOptions options;
};

struct KernelSource {
  std::string name;
  std::string text;
  int max_shared_bytes = 0;  ///< The most dynamic shared memory that a launch asks for.
};

/// One kernel launch. The kernel takes `maps` first, then `arguments`.
struct Launch {
  int kernel = 0;
  int blocks = 0;
  int threads = 0;
  int cluster = 1;
  int shared_bytes = 0;
  bool overlap = false;
  llvm::ArrayRef<TensorMapSpec> maps{};  ///< One of rank 0 holds a place and is not encoded.
  llvm::ArrayRef<const void*> arguments{};
};

using Launcher = llvm::function_ref<void(const Launch&)>;

/// The closed set of kernels that one problem has on one target, numbered from 0.
class KernelSet {
 public:
  virtual ~KernelSet() = default;

  virtual int size() const = 0;

  /// Every kernel that `bind` can pick for a call whose size is in the range.
  virtual std::vector<int> needed_for(Range sizes) const = 0;

  virtual KernelSource emit(int kernel) const = 0;

  /// Picks the kernels for a call that passed `Op::check`, and hands over their launches in order.
  /// This is the hot path: it must not allocate.
  virtual void bind(const Call& call, Launcher launch) const = 0;

  /// The kernel for the problem's one size with well-aligned operands. Adds the reasons to
  /// `report`.
  virtual int explain(Json& report) const = 0;
};

/// A checked problem.
class Op {
 public:
  virtual ~Op() = default;

  /// The form that `read_op` reads.
  virtual Json to_json() const = 0;

  /// The sizes that the problem was stated for.
  virtual Range sizes() const = 0;

  /// Refuses a call that does not suit the problem. Returns whether there is anything to do. It
  /// must not allocate.
  virtual bool check(const Call& call) const = 0;

  virtual std::unique_ptr<KernelSet> kernels(const Target& target) const = 0;
};

/// The one reader of problems: from manifests, the command line and the API.
std::unique_ptr<Op> read_op(const Json& problem);

}  // namespace tilejit
