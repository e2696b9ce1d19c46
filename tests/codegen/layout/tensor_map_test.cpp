#include "tilejit/tensor_map.hpp"

#include <gmock/gmock.h>

#include "codegen/layout/map_type.hpp"
#include "tests/vectors.hpp"

namespace tilejit {
namespace {

TensorMapSpec spec_of(const Json& row) {
  const auto* type =
      std::ranges::find(kMapTypes, row["dtype"].get<std::string>(), &MapTypeFacts::name);
  TensorMapSpec spec = {.dtype = MapType(type - kMapTypes.begin()),
                        .rank = int(row["dims"].size()),
                        .address = std::bit_cast<void*>(4096 + row["address_offset"].get<size_t>()),
                        .interleave = row["interleave"],
                        .swizzle = row["swizzle"],
                        .l2_promotion = row["l2_promotion"],
                        .nan_fill = row["nan_fill"]};
  const auto fill = [&](const char* key, auto& values) {
    for (size_t i = 0; i < std::min(values.size(), row[key].size()); ++i) values[i] = row[key][i];
  };
  fill("dims", spec.dims);
  fill("strides", spec.strides);
  fill("box", spec.box);
  fill("element_strides", spec.element_strides);
  return spec;
}

TEST(TensorMap, AgreesWithEveryRecordedVerdictOfTheDriver) {
  const auto rows = read_vectors("tensor_map_verdicts.jsonl");
  ASSERT_EQ(rows.size(), 1507);
  for (const Json& row : rows) {
    const auto refusal = why_refused(spec_of(row));
    EXPECT_EQ(!refusal, row["accepted"].get<bool>()) << row << refusal.value_or("");
  }
}

}  // namespace
}  // namespace tilejit
