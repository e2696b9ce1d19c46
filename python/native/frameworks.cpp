#include "python/native/frameworks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <llvm/ADT/SmallVector.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "codegen/base/refuse.hpp"
#include "python/native/gil.hpp"

namespace tilejit::python {
namespace {

using Sizes = llvm::SmallVector<int64_t, kMaxRank>;

nb::handle imported(const char* module) {
  return PyDict_GetItemString(PyImport_GetModuleDict(), module);
}

nb::str interned(const char* name) { return nb::steal<nb::str>(PyUnicode_InternFromString(name)); }

/// What each call would otherwise look up.
struct Torch {
  nb::handle module;
  nb::object tensor_type = module.attr("Tensor");
  nb::object is_grad_enabled = module.attr("is_grad_enabled");
  nb::dict dtypes{};
  nb::str is_cuda = interned("is_cuda");
  nb::str get_device = interned("get_device");
  nb::str requires_grad = interned("requires_grad");
  nb::str data_ptr = interned("data_ptr");
  nb::str dtype = interned("dtype");
  nb::str shape = interned("shape");
  nb::str stride = interned("stride");
  nb::str is_neg = interned("is_neg");
  nb::str new_empty = interned("new_empty");
  nb::str core = interned("_C");
  nb::str raw_stream = interned("_cuda_getCurrentRawStream");
};

/// Null until PyTorch is imported. It is never destroyed, since the interpreter ends first.
Torch* torch() {
  static Torch* found = nullptr;
  if (found == nullptr) {
    if (const nb::handle module = imported("torch"); module && nb::hasattr(module, "Tensor"))
      found = new Torch{module};
  }
  return found;
}

Sizes sizes_of(nb::handle tuple) {
  Sizes sizes;
  for (const nb::handle size : nb::borrow<nb::tuple>(tuple))
    sizes.push_back(nb::cast<int64_t>(size));
  return sizes;
}

DType torch_dtype(nb::handle dtype) {
  if (const nb::handle known = PyDict_GetItem(torch()->dtypes.ptr(), dtype.ptr()))
    return static_cast<DType>(nb::cast<int>(known));
  const DType parsed = parse_dtype(nb::str(dtype).c_str());
  torch()->dtypes[dtype] = static_cast<int>(parsed);
  return parsed;
}

/// This is ten times faster than PyTorch's `__dlpack__`, which before 2.9 also lacks FP8.
Tensor torch_view(nb::handle tensor) {
  const Torch& names = *torch();
  if (tensor.attr(names.requires_grad).is(Py_True) && names.is_grad_enabled().is(Py_True))
    refuse("it requires a gradient, but tilejit is for inference; use torch.no_grad()");
  const DType dtype = torch_dtype(tensor.attr(names.dtype));
  if (tensor.attr(names.is_neg)().is(Py_True) ||
      (dtype >= DType::complex_bf16 && tensor.attr("is_conj")().is(Py_True))) {
    refuse("it is a lazily negated or conjugated view; call resolve_neg() or resolve_conj()");
  }
  const Sizes extents = sizes_of(nb::object(tensor.attr(names.shape)));
  const Sizes strides = sizes_of(tensor.attr(names.stride)());
  return {std::bit_cast<void*>(nb::cast<uintptr_t>(tensor.attr(names.data_ptr)())), dtype,
          std::span(extents.data(), extents.size()), std::span(strides.data(), strides.size())};
}

DType dlpack_dtype(nb::dlpack::dtype given) {
  using enum DType;
  // DLPack's type codes.
  constexpr std::array<std::pair<int, DType>, 20> kCodes = {
      {{0, i8},          {0, i16},         {0, i32},     {0, i64},   {0, i128},
       {1, u8},          {1, u16},         {1, u32},     {1, u64},   {1, u128},
       {2, f16},         {2, f32},         {2, f64},     {4, bf16},  {5, complex_f16},
       {5, complex_f32}, {5, complex_f64}, {6, boolean}, {10, e4m3}, {12, e5m2}}};
  for (const auto& [code, dtype] : kCodes) {
    if (std::cmp_equal(given.code, code) && given.bits == 8 * size_of(dtype) && given.lanes == 1)
      return dtype;
  }
  refuse("its DLPack dtype has code {}, {} bits and {} lanes, which tilejit has no dtype for",
         given.code, given.bits, given.lanes);
}

/// The producer makes `stream` wait for the work that writes the tensor.
nb::object dlpack_capsule(nb::handle tensor, Stream stream) {
  const nb::object method = tensor.attr("__dlpack__");
  const nb::dict keywords;
  // The protocol calls the legacy default stream 1.
  keywords["stream"] = std::max<uintptr_t>(std::bit_cast<uintptr_t>(stream), 1);
  // Only DLPack 1 can say that a tensor is read-only. The protocol has a consumer ask for it, and
  // ask again if the producer does not know the keyword.
  keywords["max_version"] = nb::make_tuple(1, 0);
  try {
    return call_python(method, {}, keywords);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  nb::del(keywords["max_version"]);
  return call_python(method, {}, keywords);
}

/// CuPy divides a stride in bytes by the element's size as an unsigned number, so a negative stride
/// arrives without its top bits. This restores them, and leaves any other stride as it is.
int64_t signed_stride(int64_t stride, DType dtype) {
  const int size = size_of(dtype);
  return static_cast<int64_t>(static_cast<uint64_t>(stride) * size) / size;
}

Borrowed dlpack_view(nb::handle tensor, Stream stream, bool is_output) {
  const nb::object capsule = dlpack_capsule(tensor, stream);
  nb::ndarray<> writable;
  const bool is_writable = nb::try_cast(capsule, writable);
  auto array = is_writable ? nb::ndarray<nb::ro>(writable) : nb::cast<nb::ndarray<nb::ro>>(capsule);
  if (is_output && !is_writable) refuse("it is read-only, so it cannot be an output");
  const DType dtype = dlpack_dtype(array.dtype());
  Sizes strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  for (int64_t& stride : strides) stride = signed_stride(stride, dtype);
  const Tensor view(array.data(), dtype, std::span(array.shape_ptr(), array.ndim()),
                    std::span(strides.data(), strides.size()));
  return {view, nb::capsule(new auto(std::move(array)), [](void* held) noexcept {
            delete static_cast<nb::ndarray<nb::ro>*>(held);
          })};
}

/// These frameworks do not set DLPack's read-only flag, so their arrays are known by their classes.
bool is_immutable(nb::handle tensor) {
  const nb::str module(nb::getattr(tensor.type(), "__module__", nb::none()));
  const std::string_view path = module.c_str();
  const std::string_view package = path.substr(0, path.find('.'));
  return package == "jax" || package == "jaxlib" || package == "tensorflow";
}

}  // namespace

Framework framework_of(nb::handle tensor) {
  if (const Torch* names = torch();
      names != nullptr &&
      PyObject_TypeCheck(tensor.ptr(), reinterpret_cast<PyTypeObject*>(names->tensor_type.ptr())))
    return Framework::torch;
  const nb::handle cupy = imported("cupy");
  if (cupy && nb::isinstance(tensor, cupy.attr("ndarray"))) return Framework::cupy;
  return is_immutable(tensor) ? Framework::immutable : Framework::other;
}

int device_of(std::string_view name, nb::handle tensor, Framework framework) {
  if (framework == Framework::torch) {
    if (tensor.attr(torch()->is_cuda).is(Py_True))
      return nb::cast<int>(tensor.attr(torch()->get_device)());
    refuse("{} is on {}, but must be on a CUDA device; call .cuda()", name,
           nb::cast<std::string>(tensor.attr("device").attr("type")));
  }
  if (!nb::hasattr(tensor, "__dlpack_device__")) {
    refuse("{} is of type {}, but must be a number or a tensor that has __dlpack__", name,
           nb::inst_name(tensor).c_str());
  }
  constexpr int kCpu = 1;
  constexpr int kCuda = 2;
  constexpr int kCudaManaged = 13;
  const auto [kind, device] =
      nb::cast<std::pair<int, int>>(call_python(tensor.attr("__dlpack_device__")));
  if (kind == kCuda || kind == kCudaManaged) return device;
  refuse("{} is on {}, but must be on a CUDA device", name,
         kind == kCpu ? "cpu" : fmt::format("a DLPack device of type {}", kind));
}

Stream current_stream(Framework framework, int device) {
  if (framework > Framework::cupy) return nullptr;
  const nb::object number =
      framework == Framework::torch
          ? torch()->module.attr(torch()->core).attr(torch()->raw_stream)(device)
          : imported("cupy").attr("cuda").attr("get_current_stream")(device).attr("ptr");
  return std::bit_cast<Stream>(nb::cast<uintptr_t>(number));
}

Borrowed borrow(std::string_view name, nb::handle tensor, Framework framework, Stream stream,
                bool is_output) {
  return with_context(name, [&] {
    if (is_output && framework == Framework::immutable) {
      refuse(
          "it is a {}, which is immutable, so it cannot be an output; write to a PyTorch or CuPy "
          "tensor, and convert that with from_dlpack",
          nb::inst_name(tensor).c_str());
    }
    return framework == Framework::torch ? Borrowed{torch_view(tensor), nb::borrow(tensor)}
                                         : dlpack_view(tensor, stream, is_output);
  });
}

std::pair<nb::object, void*> torch_empty_like(nb::handle tensor, llvm::ArrayRef<int64_t> shape) {
  // PyTorch reads separate extents faster than a tuple of them.
  const auto extents = nb::steal<nb::tuple>(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t i = 0; i < std::ssize(shape); ++i)
    PyTuple_SetItem(extents.ptr(), i, PyLong_FromLongLong(shape[i]));
  nb::object made = call_python(tensor.attr(torch()->new_empty), extents);
  const auto address = nb::cast<uintptr_t>(made.attr(torch()->data_ptr)());
  return {std::move(made), std::bit_cast<void*>(address)};
}

nb::object torch_bytes(int64_t count, int device) {
  const nb::handle module = torch()->module;
  return module.attr("empty")(count, nb::arg("dtype") = module.attr("uint8"),
                              nb::arg("device") = device);
}

}  // namespace tilejit::python
