#include "codegen/ops/moe/problem.hpp"

#include "codegen/base/codec.hpp"
#include "codegen/base/packing.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "codegen/ops/moe/activation.hpp"

namespace tilejit::moe {
namespace {

constexpr int64_t kMostWidth = 1 << 20;
constexpr int64_t kMostExperts = 1 << 16;

bool has_fp8_rows(const Moe& problem) { return weight_dtype_of(problem) != problem.dtype; }

void check_fp8_weights(const Moe& problem) {
  if (find_format(Format::weights, weight_dtype_of(problem), Scaling::block) == nullptr) {
    refuse("moe: weight_dtype is {}, but must be {} like the tokens, or {}",
           name_of(weight_dtype_of(problem)), name_of(problem.dtype),
           dtypes_for(Format::weights, Scaling::block));
  }
  if (!problem.weight_format.empty()) {
    refuse("moe: weight_dtype is {} and weight_format is {}, but only one of them may be stated",
           name_of(weight_dtype_of(problem)), quote(problem.weight_format));
  }
}

void check_no_scales(const Moe& problem) {
  const auto check = [&](std::string_view key, auto value, auto usual) {
    if (value == usual) return;
    refuse("moe: {} is {}, but the layer takes no scales unless weight_dtype is e4m3", key,
           name_of(value));
  };
  check("scale_fmt", problem.scale_fmt, ScaleFormat::f32);
  check("scaling", problem.scaling, Scaling::block);
}

void check_packed_weights(const Moe& problem) {
  for (const Projection& projection : projections_of(problem)) {
    check_packable(fmt::format("moe: {}, as k of {}", projection.k.name, projection.weights),
                   weight_format_of(problem), problem.dtype, projection.n.extent,
                   projection.k.extent);
  }
}

}  // namespace

llvm::SmallVector<Projection, 3> projections_of(const Moe& problem) {
  const Dimension hidden = {"hidden", problem.hidden};
  const Dimension intermediate = {"intermediate", problem.intermediate};
  llvm::SmallVector<Projection, 3> all;
  if (has_gate(problem)) all.push_back({"gate", "gate_scales", "gate_bias", intermediate, hidden});
  all.push_back({"up", "up_scales", "up_bias", intermediate, hidden});
  all.push_back({"down", "down_scales", "down_bias", hidden, intermediate});
  return all;
}

const Format& row_format_of(const Moe& problem) {
  if (!has_fp8_rows(problem)) return format_of(Format::activations, problem.dtype);
  return format_of(Format::activations, weight_dtype_of(problem),
                   problem.scaling == Scaling::block ? Scaling::block : Scaling::row);
}

const Format& weight_format_of(const Moe& problem) {
  if (has_fp8_rows(problem))
    return format_of(Format::weights, weight_dtype_of(problem), problem.scaling);
  return problem.weight_format.empty() ? format_of(Format::weights, problem.dtype)
                                       : packed_format("moe: weight_format", problem.weight_format);
}

int64_t most_tokens(const Moe& problem) { return gemm::kMaxExtent / problem.top_k; }

void check_problem(const Moe& problem) {
  const auto check = [](std::string_view name, int64_t value, int64_t most) {
    if (value < 1 || value > most) refuse("moe: {} is {}, but must be 1 to {}", name, value, most);
  };
  check("hidden", problem.hidden, kMostWidth);
  check("intermediate", problem.intermediate, kMostWidth);
  check("experts", problem.experts, kMostExperts);
  check("top_k", problem.top_k, kMostExperts);
  if (problem.dtype != DType::bf16 && problem.dtype != DType::f16) {
    refuse("moe: dtype, that of tokens and out, is {}, but must be bf16 or f16",
           name_of(problem.dtype));
  }
  check_activation(problem);
  has_fp8_rows(problem) ? check_fp8_weights(problem) : check_no_scales(problem);
  if (weight_format_of(problem).is_packed()) check_packed_weights(problem);
}

void check_tokens(const Moe& problem, Range tokens) {
  for (const int64_t count : {tokens.first, tokens.last}) {
    if (count < 0 || count > most_tokens(problem)) {
      refuse("moe: there are {} tokens, but must be 0 to 2^30 / top_k, which is {}", count,
             most_tokens(problem));
    }
  }
  if (tokens.first > tokens.last)
    refuse("moe: tokens is {}..{}, but a range must ascend", tokens.first, tokens.last);
}

}  // namespace tilejit::moe
