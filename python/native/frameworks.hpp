#pragma once

// What tilejit needs of PyTorch, CuPy and DLPack. It asks through Python, so one build serves every
// version of them, and it never imports one that the program has not.

#include <string_view>

#include <llvm/ADT/ArrayRef.h>
#include <nanobind/nanobind.h>

#include "tilejit/launch.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit::python {

namespace nb = nanobind;

/// The first that a call has a tensor of gives its stream. `immutable` is JAX or TensorFlow, whose
/// arrays never change and whose streams are their own.
enum class Framework { torch, cupy, immutable, other };

Framework framework_of(nb::handle tensor);

/// Refuses what is no tensor, or is not on a GPU.
int device_of(std::string_view name, nb::handle tensor, Framework framework);

Stream current_stream(Framework framework, int device);

/// A view that may be used in `stream` while `owner` lives.
struct Borrowed {
  Tensor tensor;
  nb::object owner;
};

/// Refuses an output that may not be written.
Borrowed borrow(std::string_view name, nb::handle tensor, Framework framework, Stream stream,
                bool is_output);

/// Bytes from PyTorch's allocator, for use in its current stream.
nb::object torch_bytes(int64_t count, int device);

/// A new contiguous tensor with the dtype and device of one of PyTorch's, and its address.
std::pair<nb::object, void*> torch_empty_like(nb::handle tensor, llvm::ArrayRef<int64_t> shape);

}  // namespace tilejit::python
