#include "python/native/call.hpp"

#include <algorithm>
#include <bit>

#include <llvm/ADT/StringRef.h>
#include <nanobind/stl/string_view.h>
#include <nlohmann/json.hpp>

#include "codegen/base/call.hpp"
#include "codegen/base/codec.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/problem/infer.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "python/native/gil.hpp"
#include "python/native/streams.hpp"
#include "runtime/context.hpp"
#include "runtime/one_shot.hpp"

namespace tilejit::python {
namespace {

bool is_view(nb::handle value) {
  return nb::isinstance<nb::tuple>(value) && nb::len(value) == 2 && nb::hasattr(value, "dtype");
}

/// The tensor in a `View`, or else the value itself.
nb::handle unwrapped(nb::handle value) {
  return is_view(value) ? nb::handle(nb::borrow<nb::tuple>(value)[0]) : value;
}

/// NumPy's scalars count, and tensors of one element do not.
bool is_number(nb::handle value, Framework framework) {
  return framework == Framework::other && PyNumber_Check(value.ptr()) != 0 &&
         !nb::hasattr(value, "__dlpack_device__");
}

Scalar scalar_of(std::string_view name, nb::handle value) {
  if (PyIndex_Check(value.ptr()) == 0) {
    const nb::object number = nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(value);
    return Scalar::Complex{PyComplex_RealAsDouble(number.ptr()),
                           PyComplex_ImagAsDouble(number.ptr())};
  }
  const nb::int_ whole(value);
  const nb::object magnitude = whole.attr("__abs__")();
  if (nb::cast<int>(magnitude.attr("bit_length")()) > 128)
    refuse("{} has more than 128 bits", name);
  return Scalar::Integer{whole < nb::int_(0), nb::cast<uint64_t>(magnitude >> nb::int_(64)),
                         PyLong_AsUnsignedLongLongMask(magnitude.ptr())};
}

Tensor reinterpreted(std::string_view name, const Tensor& tensor, nb::handle dtype_name) {
  const DType dtype = parse_dtype(nb::str(dtype_name).c_str());
  if (size_of(dtype) != size_of(tensor.dtype())) {
    refuse("{} is {}, and cannot be viewed as {}, whose elements have another size", name,
           name_of(tensor.dtype()), name_of(dtype));
  }
  return {tensor.data(), dtype, tensor.extents(), tensor.strides()};
}

/// Gives an operand of the epilogue the kind that broadcasting it against `out` implies, and the
/// shape that the kind wants.
EpilogueOperand::Kind fit(Operand& operand, const Tensor& out) {
  using enum EpilogueOperand::Kind;
  auto* given = std::get_if<Tensor>(&operand.value);
  if (given == nullptr || given->rank() == 0) return scalar;
  const bool has_rows = extent_at(*given, 1) != 1;
  const bool has_columns = extent_at(*given, 0) != 1 || extent_at(out, 0) == 1;
  if (given->rank() == 1) return has_columns ? row : scalar;
  if (given->rank() > 3 || (has_rows && has_columns)) return matrix;

  const int64_t rows = has_rows ? extent_at(*given, 1) : extent_at(out, 1);
  const auto keep = [&](int first, int second, int64_t first_extent, int64_t second_extent) {
    *given = Tensor(given->data(), given->dtype(), {first_extent, second_extent},
                    {stride_at(*given, first), stride_at(*given, second)});
  };
  if (!has_columns) {
    keep(2, 1, extent_at(*given, 2), rows);
    return column;
  }
  if (given->rank() == 3) {
    keep(2, 0, extent_at(*given, 2), extent_at(*given, 0));
    return row;
  }
  // [1, N] stays a matrix, or a matrix at M = 1 would need kernels of its own.
  keep(1, 0, rows, extent_at(*given, 0));
  return matrix;
}

/// Python's `PackedWeights` describe themselves with such a word: "packed=FORMAT DTYPE N K".
bool is_of_packed_weights(std::string_view word) { return word.starts_with("packed="); }

struct PackedWord {
  explicit PackedWord(llvm::StringRef word) {
    llvm::SmallVector<llvm::StringRef, 4> fields;
    word.split('=').second.split(fields, ' ');
    if (fields.size() != 4 || fields[2].getAsInteger(10, n) || fields[3].getAsInteger(10, k))
      refuse("gemm: {} does not describe packed weights", quote(word));
    format = fields[0];
    dtype = parse_dtype(fields[1]);
  }

  llvm::StringRef format;
  DType dtype = DType::bf16;
  int64_t n = 0;
  int64_t k = 0;
};

/// The problem is that of the plain weights that they stand for, with their format.
Gemm infer_packed_problem(GemmArgs args, const PackedWord& weights) {
  const auto& [format, dtype, n, k] = weights;
  if (args.a.dtype() != dtype) {
    refuse("gemm: a is {}, but b was packed for {}; give that dtype to pack",
           name_of(args.a.dtype()), name_of(dtype));
  }
  args.b = Tensor(args.b.data(), dtype, {extent_at(args.b, 1), n, k});
  Gemm problem = gemm::infer_problem(args);
  if (problem.k != k)
    refuse("gemm: a has a K of {}, but b was packed with one of {}", problem.k, k);
  problem.b_major = Major::row;
  problem.b_format = format;
  return problem;
}

int64_t outputs_of_linear(const GemmArgs& args, const std::optional<PackedWord>& weights) {
  if (args.a.rank() == 0 || args.b.rank() != (weights ? 1 : 2))
    refuse("linear: the input must have a dimension, and the weight two");
  return weights ? weights->n : extent_at(args.b, 1);
}

/// One of "split_k", "scaling=NAME" and "scale_fmt=NAME".
void read_word(const std::string& word, Gemm& problem, GemmArgs& args) {
  if (word == "split_k") {
    problem.split_k = true;
    return;
  }
  const auto [key, value] = llvm::StringRef(word).split('=');
  const Json object = {{key.str(), value.str()}};
  const Fields fields(object, "gemm", {"scaling", "scale_fmt"});
  if (fields.has("scaling")) args.scaling = Codec<Scaling>::read(fields, "scaling");
  if (fields.has("scale_fmt")) problem.scale_fmt = Codec<ScaleFormat>::read(fields, "scale_fmt");
}

}  // namespace

Call::Call(const nb::dict& operands, const nb::tuple& outputs, std::optional<uintptr_t> stream) {
  struct Given {
    nb::handle key;
    nb::handle value;
    std::optional<Framework> framework;  ///< None for a number.
  };
  llvm::SmallVector<Given, 8> all;
  Framework leader = Framework::other;
  nb::handle first;
  for (const auto [key, given] : operands) {
    if (given.is_none()) continue;
    const nb::handle value = unwrapped(given);
    const Framework framework = framework_of(value);
    all.push_back({key, given, std::nullopt});
    if (is_number(value, framework)) continue;
    all.back().framework = framework;
    const auto name = nb::cast<std::string_view>(key);
    const int device = device_of(name, value, framework);
    if (!device_) std::tie(device_, first, first_tensor_) = std::tuple{device, key, value};
    if (device != device_) {
      refuse("{} is on cuda:{} and {} is on cuda:{}, but a call's tensors must be on one device",
             nb::cast<std::string_view>(first), device_.value_or(0), name, device);
    }
    leader = std::min(leader, framework);
    must_finish_ = must_finish_ || framework == Framework::immutable;
  }
  stream_ = stream ? std::bit_cast<Stream>(*stream) : current_stream(leader, device_.value_or(0));
  is_in_torch_stream_ = !stream && leader == Framework::torch;
  if (stream && leader == Framework::torch)
    torch_stream_ = current_stream(leader, device_.value_or(0));
  for (const auto& [key, value, framework] : all) {
    owners_.push_back(nb::borrow(key));
    const auto name = nb::cast<std::string_view>(key);
    if (framework) {
      add(name, value, *framework, PySequence_Contains(outputs.ptr(), key.ptr()) == 1);
    } else {
      operands_.push_back({name, scalar_of(name, unwrapped(value))});
    }
  }
}

void Call::add(std::string_view name, nb::handle value, Framework framework, bool is_output) {
  auto [view, owner] = borrow(name, unwrapped(value), framework, stream_, is_output);
  operands_.push_back({name, is_view(value) ? reinterpreted(name, view, value[1]) : view});
  owners_.push_back(std::move(owner));
}

bool Call::has(std::string_view name) const { return tilejit::Call{{}, operands()}.has(name); }

const Tensor& Call::tensor(std::string_view op, std::string_view name) const {
  return tilejit::Call{op, operands()}.tensor(name);
}

template <class Args>
bool Call::add_workspace(const Plan<Args>& plan, const Args& args) {
  if (!is_in_torch_stream_ || has("workspace")) return false;
  const int64_t bytes = plan.workspace_bytes(args);
  if (bytes > 0) add("workspace", torch_bytes(bytes, device_.value_or(0)), Framework::torch, true);
  return bytes > 0;
}

template <class Args>
void Call::launch(const Plan<Args>& plan, const Args& args, const LaunchOptions& options) const {
  const GilReleased released;
  std::optional<ContextScope> context;
  if (device_) context.emplace(*device_);
  if (torch_stream_) wait_for_stream(stream_, *torch_stream_);
  plan.run(args, stream_, options);
  if (must_finish_) finish_stream(stream_);
}

void Call::run(const Plan<Operands>& plan, const LaunchOptions& options) {
  add_workspace(plan, operands());
  launch(plan, operands(), options);
}

void Call::make_product(GemmArgs& args, int64_t n) {
  const Tensor& a = args.a;
  llvm::SmallVector<int64_t, kMaxRank> shape(a.extents().begin(), a.extents().end());
  int64_t rows = 1;
  for (const int64_t extent : llvm::ArrayRef<int64_t>(shape).drop_back()) rows *= extent;
  shape.back() = n;
  void* data = nullptr;
  std::tie(product_, data) = torch_empty_like(first_tensor_, shape);
  args.out = Tensor(data, a.dtype(), {rows, n});
  if (a.rank() != 2) args.a = Tensor(a.data(), a.dtype(), {rows, extent_at(a, 0)});
}

void Call::gemm(const Runtime& runtime, const std::string& epilogue,
                const std::vector<std::string>& words, const LaunchOptions& options) {
  const tilejit::Call call = {"gemm", operands()};
  GemmArgs args = {call.tensor("a"), call.tensor("b"), {}};
  const auto packed = std::ranges::find_if(words, is_of_packed_weights);
  const auto weights = packed == words.end() ? std::nullopt : std::optional(PackedWord(*packed));
  const bool is_linear = llvm::is_contained(words, "linear");
  if (!is_linear) args.out = call.tensor("out");
  llvm::SmallVector<Operand, 8> of_epilogue;
  for (const Operand& operand : call.operands) {
    const auto field =
        std::ranges::find(gemm::kTensorFields, operand.name, &gemm::TensorField::name);
    if (field != gemm::kTensorFields.end()) {
      args.*field->member = call.tensor(operand.name);
    } else if (operand.name == "expected_rows") {
      args.expected_rows = call.integer(operand.name);
    } else {
      of_epilogue.push_back(operand);
    }
  }
  if (is_linear) make_product(args, outputs_of_linear(args, weights));
  Gemm problem = weights ? infer_packed_problem(args, *weights) : gemm::infer_problem(args);
  problem.epilogue = epilogue;
  for (const std::string& word : words) {
    if (word != "linear" && !is_of_packed_weights(word)) read_word(word, problem, args);
  }
  for (Operand& operand : of_epilogue) {
    EpilogueOperand stated = {std::string(operand.name), fit(operand, args.out)};
    const auto* given = std::get_if<Tensor>(&operand.value);
    if (given != nullptr && given->dtype() != gemm::dtype_of(stated, problem))
      stated.dtype = given->dtype();
    problem.operands.push_back(std::move(stated));
  }
  args.operands = Operands(of_epilogue.data(), of_epilogue.size());
  const Plan<GemmArgs> plan = [&] {
    if (!args.scaling && !gemm::has_scaled_inputs(problem)) return runtime.plan(problem);
    const GilReleased released;
    std::optional<ContextScope> context;
    if (device_) context.emplace(*device_);
    return plan_one_shot(runtime, problem, args, stream_, options);
  }();
  if (add_workspace(plan, args)) args.workspace = tensor("gemm", "workspace");
  launch(plan, args, options);
}

}  // namespace tilejit::python
