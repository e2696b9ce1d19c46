#pragma once

#include <optional>

#include <llvm/ADT/SmallVector.h>

#include "python/native/frameworks.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::python {

/// The operands of one call, read from Python's objects, and where the call runs.
class Call {
 public:
  /// A value is a tensor, a `View`, a number, or None for an operand that is left out.
  /// `outputs` names the operands that the call writes, which must not be immutable.
  Call(const nb::dict& operands, const nb::tuple& outputs, std::optional<uintptr_t> stream);

  Operands operands() const { return {operands_.data(), operands_.size()}; }

  bool has(std::string_view name) const;

  /// Refuses one that is missing or a number.
  const Tensor& tensor(std::string_view op, std::string_view name) const;

  void run(const Plan<Operands>& plan, const LaunchOptions& options);

  /// Takes the problem from the tensors, and each operand's kind from its shape.
  void gemm(const Runtime& runtime, const std::string& epilogue,
            const std::vector<std::string>& words, const LaunchOptions& options);

  /// The output of a GEMM that had the word "linear".
  nb::object product() const { return product_; }

 private:
  /// Gives the call an output like `a`, its first tensor, with `n` columns. Both become matrices,
  /// so `a` must be contiguous unless it is one.
  void make_product(GemmArgs& args, int64_t n);

  void add(std::string_view name, nb::handle value, Framework framework, bool is_output);

  /// Adds a workspace from PyTorch's allocator, which could not reuse memory of the stream's pool.
  /// Returns whether it did.
  template <class Args>
  bool add_workspace(const Plan<Args>& plan, const Args& args);

  template <class Args>
  void launch(const Plan<Args>& plan, const Args& args, const LaunchOptions& options) const;

  llvm::SmallVector<Operand, 8> operands_;
  llvm::SmallVector<nb::object, 16> owners_;
  nb::handle first_tensor_;
  nb::object product_ = nb::none();
  std::optional<int> device_;
  Stream stream_ = nullptr;
  bool is_in_torch_stream_ = false;

  /// PyTorch's current stream, if the call has PyTorch's tensors and names a stream of its own.
  std::optional<Stream> torch_stream_;

  /// Whether a tensor's framework may reuse its memory, in a stream that nobody else can reach, as
  /// soon as the caller drops the tensor.
  bool must_finish_ = false;
};

}  // namespace tilejit::python
