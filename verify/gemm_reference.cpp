#include "verify/gemm_reference.hpp"

#include <algorithm>
#include <bit>

#include "verify/kernels/view.cuh"
// These need view.cuh.
#include "codegen/base/arithmetic.hpp"
#include "codegen/base/dtype.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "verify/kernels/epilogue.cuh"
#include "verify/kernels/product.cuh"
#include "verify/kernels/verdict.cuh"
#include "verify/packed_weights.hpp"

namespace tilejit::verify {
namespace {

template <class T>
Buffer uploaded(const std::vector<T>& values) {
  const Buffer buffer(values.size() * sizeof(T));
  buffer.upload(values);
  return buffer;
}

ViewType view_type_of(DType dtype) {
  switch (dtype) {
    case DType::bf16:
      return ViewType::bf16;
    case DType::f16:
      return ViewType::f16;
    case DType::e4m3:
      return ViewType::e4m3;
    case DType::e5m2:
      return ViewType::e5m2;
    default:
      return ViewType::f32;
  }
}

/// Which dimension of a tensor, counted from the end, is the batch, the rows and the columns.
using Axes = std::array<int, 3>;
constexpr int kAbsent = kMaxRank;
constexpr Axes kMatrices = {2, 1, 0};
constexpr Axes kRowVectors = {1, kAbsent, 0};
constexpr Axes kColumnVectors = {1, 0, kAbsent};
constexpr Axes kScalars = {0, kAbsent, kAbsent};

View view_of(const Tensor& tensor, const Axes& axes = kMatrices) {
  View view = {tensor.data(), view_type_of(tensor.dtype()), {}, {}};
  for (int i = 0; i < 3; ++i) {
    view.extents[i] = extent_at(tensor, axes[i]);
    view.strides[i] = stride_at(tensor, axes[i]);
  }
  return view;
}

Factor factor_of(const Tensor& values, const Tensor& scales, Scaling scaling, int block_rows) {
  const Axes vector = scaling == Scaling::tensor ? kScalars : kColumnVectors;
  return {view_of(values), view_of(scales, scales.rank() == 1 ? vector : kMatrices),
          scaling == Scaling::block ? block_rows : 1};
}

std::vector<RowSpan> row_spans(const std::vector<int>& groups, int64_t m) {
  std::vector<RowSpan> spans;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    if (groups[i] < 0) continue;
    if (i % m == 0 || groups[i] != groups[i - 1] || spans.back().count == kProductTile) {
      spans.push_back({static_cast<int>(i / m), groups[i], static_cast<int>(i % m), 0});
    }
    ++spans.back().count;
  }
  return spans;
}

/// Puts an epilogue into postfix order, with the operands of one call.
class Postfix {
 public:
  Postfix(const Gemm& problem, const GemmArgs& args) : problem_(problem), args_(args) {
    add(gemm::parse_formula(problem.epilogue, problem.operands));
  }

  const std::vector<EpilogueStep>& steps() const { return steps_; }

 private:
  using Kind = EpilogueStep::Kind;

  void push(Kind kind, float number = 0, const View& operand = {}) {
    steps_.push_back({kind, number, operand});
  }

  void add(const gemm::Formula& formula) {
    using enum gemm::Formula::Kind;
    switch (formula.kind) {
      case acc:
      case gate:
        push(Kind::product);
        break;
      case up:
        push(Kind::up);
        break;
      case number:
        push(Kind::number, formula.number);
        break;
      case operand:
        add_operand(problem_.operands[formula.operand]);
        break;
      case call:
        add_call(formula.function, formula.arguments);
        break;
    }
  }

  void add_operand(const EpilogueOperand& operand) {
    const auto& value = std::ranges::find(args_.operands, operand.name, &Operand::name)->value;
    if (const auto* number = std::get_if<Scalar>(&value)) {
      const Element bits = element_of(*number, DType::f32, "gemm", operand.name);
      push(Kind::number, std::bit_cast<float>(static_cast<uint32_t>(bits[0])));
      return;
    }
    const auto& tensor = std::get<Tensor>(value);
    using enum EpilogueOperand::Kind;
    switch (operand.kind) {
      case scalar:
        push(Kind::by_group, 0, view_of(tensor, kScalars));
        break;
      case row:
        push(Kind::by_group, 0, view_of(tensor, kRowVectors));
        break;
      case column:
        push(Kind::by_batch, 0, view_of(tensor, kColumnVectors));
        break;
      case matrix:
        push(Kind::by_batch, 0, view_of(tensor));
        break;
    }
  }

  void add_call(gemm::Function function, const std::vector<gemm::Formula>& arguments) {
    using gemm::Function;
    for (size_t i = 0; i < arguments.size(); ++i) {
      add(arguments[i]);
      if (function == Function::clamp && i == 1) push(Kind::max);
    }
    if (function == Function::relu) push(Kind::number, 0);
    push(last_step_of(function));
  }

  static Kind last_step_of(gemm::Function function) {
    using gemm::Function;
    switch (function) {
      case Function::add:
        return Kind::add;
      case Function::subtract:
        return Kind::subtract;
      case Function::multiply:
        return Kind::multiply;
      case Function::divide:
        return Kind::divide;
      case Function::negate:
        return Kind::negate;
      case Function::min:
      case Function::clamp:
        return Kind::min;
      case Function::max:
      case Function::relu:
        return Kind::max;
      case Function::silu:
        return Kind::silu;
      case Function::sigmoid:
        return Kind::sigmoid;
      case Function::tanh:
        return Kind::tanh;
      case Function::gelu:
        return Kind::gelu;
      case Function::gelu_tanh:
        break;
    }
    return Kind::gelu_tanh;
  }

  const Gemm& problem_;
  const GemmArgs& args_;
  std::vector<EpilogueStep> steps_;
};

std::string text_of(const Fault& fault) {
  using enum Fault::Kind;
  if (fault.kind == element || fault.kind == scale) {
    return fmt::format("{} {:.9g}, but must be {:.9g} ± {:.3g}",
                       fault.kind == scale ? "whose scale is" : "which is", fault.got,
                       fault.expected, fault.bound);
  }
  return fmt::format("which is in no group, but whose {} changed from {:#x} to {:#x}",
                     fault.kind == unowned_scale ? "scale's bits" : "bits",
                     static_cast<uint32_t>(fault.expected), static_cast<uint32_t>(fault.got));
}

}  // namespace

std::vector<int> groups_of_rows(const Gemm& problem, const GemmArgs& args) {
  const int64_t batch = extent_at(args.out, 2);
  const int64_t m = extent_at(args.out, 1);
  std::vector<int> groups(batch * m, kNoGroup);
  const auto claim = [&](int group, int64_t matrix, int64_t first, int64_t end) {
    for (int64_t row = std::max<int64_t>(first, 0); row < std::min(end, m); ++row) {
      int& owner = groups[matrix * m + row];
      owner = owner == kNoGroup ? group : kSeveralGroups;
    }
  };
  const bool is_sorted = problem.grouping == Grouping::sorted;
  std::vector<int32_t> table(is_sorted ? problem.groups + 1 : batch, static_cast<int32_t>(m));
  if (problem.grouping != Grouping::none) {
    Buffer::copy(table.data(),
                 (problem.grouping == Grouping::masked ? args.counts : args.offsets).data(),
                 table.size() * sizeof(int32_t));
  }
  for (int g = 0; g < (is_sorted ? problem.groups : batch); ++g) {
    if (problem.grouping != Grouping::indexed) {
      is_sorted ? claim(g, 0, table[g], table[g + 1]) : claim(g, g, 0, table[g]);
    } else if (table[g] >= 0 && table[g] < problem.groups) {
      claim(table[g], g, 0, m);
    }
  }
  return groups;
}

GemmReference::GemmReference(const Gemm& problem, const GemmArgs& args)
    : has_powers_of_two_(problem.scale_fmt == ScaleFormat::ue8m0) {
  static const Kernel multiply("product.cuh", "multiply");
  static const Kernel finish("epilogue.cuh", "finish");
  const int64_t elements = element_count(args.out);
  if (elements == 0) return;
  const std::vector<int> groups = groups_of_rows(problem, args);
  groups_ = uploaded(groups);
  const std::vector<RowSpan> spans = row_spans(groups, extent_at(args.out, 1));
  const Buffer spans_on_gpu = uploaded(spans);
  const auto products_with = [&](const Tensor& b, const Tensor& b_scales) {
    const Buffer products(elements * sizeof(Bounded));
    std::optional<Matrix> plain;
    if (!problem.b_format.empty())
      plain = unpacked({problem.n, problem.k, problem.b_format, problem.dtype}, b);
    multiply({.blocks = std::ssize(spans) * ceil_div(problem.n, kProductTile)},
             factor_of(args.a, args.a_scales, problem.scaling, 1),
             factor_of(plain ? plain->tensor() : b, b_scales, problem.scaling, 128),
             spans_on_gpu.data(), products.data());
    Gpu::get().sync();
    return products;
  };
  expected_ = products_with(args.b, args.b_scales);
  const Buffer up = args.b_up.rank() > 0 ? products_with(args.b_up, args.b_up_scales) : Buffer(0);

  const Postfix epilogue(problem, args);
  const Buffer steps = uploaded(epilogue.steps());
  finish({.blocks = ceil_div(elements, 256)}, steps.data(),
         static_cast<int>(epilogue.steps().size()), groups_.data(), view_of(args.out),
         expected_.data(), up.data());
  Gpu::get().sync();
}

std::optional<std::string> GemmReference::check(const GemmArgs& args) const {
  static const Kernel judge("verdict.cuh", "judge");
  static const Buffer verdict(sizeof(Verdict));
  const View out = view_of(args.out);
  const auto verdict_on = [&](int64_t first, int64_t count) {
    verdict.upload<Verdict>({{0, UINT64_MAX, {}}});
    judge({.blocks = ceil_div(count, 256)}, out, view_of(args.out_scales), groups_.data(),
          expected_.data(), has_powers_of_two_, first, count, verdict.data());
    return verdict.download<Verdict>().front();
  };
  const auto [batch, m, n] = out.extents;
  const Verdict all = verdict_on(0, batch * m * n);
  if (all.wrong == 0) return std::nullopt;
  const auto first = static_cast<int64_t>(all.first);
  return fmt::format("{} of {} elements are wrong; the first is [{}, {}, {}], {}", all.wrong,
                     batch * m * n, first / (m * n), first / n % m, first % n,
                     text_of(verdict_on(first, 1).fault));
}

std::optional<std::string> check_gemm(const GemmArgs& args) {
  return GemmReference({.n = extent_at(args.out, 0)}, args).check(args);
}

}  // namespace tilejit::verify
