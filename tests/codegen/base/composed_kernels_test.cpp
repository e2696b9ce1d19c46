#include "codegen/base/composed_kernels.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "codegen/ops/quantize/op.hpp"
#include "codegen/ops/sort/op.hpp"

namespace tilejit {
namespace {

using testing::ElementsAre;

/// A sort, then two quantizes, of which only the last serves sizes other than zero.
class Three : public ComposedKernels {
 public:
  Three() {
    add_part(make_op(Sort{})->kernels(kDefaultTarget));
    add_part(make_op(Quantize{DType::f16, Scaling::row})->kernels(kDefaultTarget));
    add_part(make_op(Quantize{})->kernels(kDefaultTarget));
  }

  void bind(const Call& call, Launcher launch) const override { bind_part(2, call, launch); }
  int explain(Json& report) const override { return explain_part(1, report); }

 private:
  std::vector<Share> shares_of(Range sizes) const override {
    if (sizes.last > 0) return {{2, {}}, {2, {}}};
    return {{0, {}}, {1, {}}, {2, {}}};
  }
};

TEST(ComposedKernels, EachPartsKernelsFollowTheLast) {
  const auto sort = make_op(Sort{})->kernels(kDefaultTarget);
  const int first = sort->size();
  const Three whole;
  EXPECT_EQ(whole.size(), first + 2);
  EXPECT_EQ(std::ssize(whole.needed_for({})), first + 2);
  EXPECT_THAT(whole.needed_for({1, 1}), ElementsAre(first + 1));
  EXPECT_EQ(whole.emit(first - 1).name, sort->emit(first - 1).name);
  EXPECT_EQ(whole.emit(first).name, "tilejit_quantize_f16_row");
  Json report;
  EXPECT_EQ(whole.explain(report), first);

  const Tensor matrix(nullptr, DType::bf16, {1, 1});
  std::vector<int> launched;
  whole.bind({"quantize", Operands{{"in", matrix}, {"out", matrix}, {"scales", matrix}}},
             [&](const Launch& launch) { launched.push_back(launch.kernel); });
  EXPECT_THAT(launched, ElementsAre(first + 1));
}

}  // namespace
}  // namespace tilejit
