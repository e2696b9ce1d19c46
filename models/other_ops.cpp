#include "models/other_ops.hpp"

#include "tilejit/attention.hpp"
#include "tilejit/rope.hpp"
#include "tilejit/route.hpp"

namespace tilejit::model {

std::vector<Problem> other_problems_of(const Model& model) {
  const bool is_engine = model.layout == ModelLayout::engine;
  const bool is_known = !model.layers.empty();
  std::vector problems = {Problem(Norm{model.dtype})};
  if (!is_known) problems.emplace_back(Norm{model.dtype, Norm::Kind::gemma});
  if (!is_engine && (!is_known || !model.moe_layers.empty()))
    problems.emplace_back(Route{model.dtype});

  // An engine's user chooses the cache's dtype at start-up.
  for (const DType cache : {model.dtype, DType::e4m3}) {
    for (const int head_size : {64, 128, 256}) {
      if ((is_known && head_size != model.head_size) || (cache != model.dtype && !is_engine))
        continue;
      problems.emplace_back(tilejit::Attention{model.dtype, head_size, cache});
      problems.emplace_back(Rope{.dtype = model.dtype, .cache_dtype = cache});
      problems.emplace_back(
          Rope{.dtype = model.dtype, .norm = Norm::Kind::rms, .cache_dtype = cache});
    }
  }
  return problems;
}

}  // namespace tilejit::model
