#include "codegen/kernel_sets.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "codegen/quantize/op.hpp"
#include "codegen/sort/op.hpp"

namespace tilejit {
namespace {

using testing::ElementsAre;

TEST(KernelSets, EachPartsKernelsFollowTheLast) {
  const auto sort = make_op(Sort{});
  const int first = sort->kernels(kDefaultTarget)->size();
  KernelSets sets;
  sets.add(sort->kernels(kDefaultTarget));
  sets.add(make_op(Quantize{DType::f16, Scaling::row})->kernels(kDefaultTarget));
  sets.add(make_op(Quantize{})->kernels(kDefaultTarget));
  EXPECT_EQ(sets.size(), first + 2);
  EXPECT_EQ(std::ssize(sets.needed_for({})), first + 2);
  EXPECT_THAT(sets.needed_for(2, {}), ElementsAre(first + 1));
  EXPECT_EQ(sets.emit(first - 1).name, sort->kernels(kDefaultTarget)->emit(first - 1).name);
  EXPECT_EQ(sets.emit(first).name, "tilejit_quantize_f16_row");
  Json report;
  EXPECT_EQ(sets.explain(1, report), first);

  const Tensor matrix(nullptr, DType::bf16, {1, 1});
  std::vector<int> launched;
  sets.bind(2, {"quantize", Operands{{"in", matrix}, {"out", matrix}, {"scales", matrix}}},
            [&](const Launch& launch) { launched.push_back(launch.kernel); });
  EXPECT_THAT(launched, ElementsAre(first + 1));
}

}  // namespace
}  // namespace tilejit
