#include <numeric>

#include "codegen/layout/map_type.hpp"
#include "runtime/launch.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"

namespace tilejit {
namespace {

class TensorMaps : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && !HasFailure() && !Gpu::get().target.has_tma()) GTEST_SKIP() << "no TMA";
  }
};

/// Mostly legal, with each field now and then at or past a limit.
TensorMapSpec seeded_map(Seeded& random, const std::byte* memory) {
  const auto rarely = [&](int64_t usual, std::initializer_list<int64_t> others) {
    return random.between(0, 24) == 0 ? random.pick(others) : usual;
  };
  TensorMapSpec map = {.dtype = MapType(random.between(0, kMapTypes.size() - 1)),
                       .rank = int(random.between(1, kMaxMapRank)),
                       .address = memory + rarely(0, {4, 8, 16, 32}),
                       .interleave = random.pick({0, 0, 0, 0, 16, 32}),
                       .swizzle = random.pick({0, 0, 32, 64, 128}),
                       .l2_promotion = random.pick({0, 64, 128, 256}),
                       .nan_fill = random.between(0, 5) == 0};
  for (int i = 0; i < map.rank; ++i) {
    map.dims[i] = rarely(random.size(5000), {0, 1L << 32, (1L << 32) + 1});
    map.box[i] = rarely(i == 0 ? 1L << random.between(1, 6) : random.size(80), {0, 3, 256, 257});
    map.element_strides[i] = rarely(1, {0, 2, 3, 8, 9});
    if (i > 0)
      map.strides[i - 1] = rarely(32 * random.size(1 << 20), {0, 8, 16, (1L << 40) - 32, 1L << 40});
  }
  return map;
}

TEST_F(TensorMaps, TheCheckerAgreesWithTheDriver) {
  const Buffer memory(256);
  Seeded random(3);
  int accepted = 0;
  constexpr int kMaps = 50000;
  for (int i = 0; i < kMaps; ++i) {
    const TensorMapSpec map = seeded_map(random, memory.data());
    TensorMap encoded{};
    const auto reason = why_refused(map);
    ASSERT_EQ(!reason, encode_unchecked(map, encoded) == CUDA_SUCCESS)
        << i << ": " << reason.value_or("");
    if (reason) continue;
    ++accepted;
    ASSERT_EQ(encode(map).opaque, encoded.opaque);
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(kMaps / 10), testing::Lt(kMaps * 9 / 10)));
}

// Moves the box at (16 bytes, 1, 1, ...) to shared memory and on to the same place in another
// tensor, and also hands out the bytes of shared memory.
Custom round_trip(const Coord& box, int swizzle) {
  const std::string_view at = std::string_view("{8, 1, 1, 1, 1").substr(0, 3 * box.rank() - 1);
  const std::string body = fmt::format(R"(
    __shared__ u64 storage;
    const Barrier barrier = {{u32(__cvta_generic_to_shared(&storage))}};
    barrier.init(1);
    publish_barriers();
    barrier.arrive_expecting(kBytes);
    asm volatile("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {1}}}], [%2];"
                 ::"r"(dynamic_shared_memory()), "l"(&from), "r"(barrier.address) : "memory");
    barrier.wait(0);
    for (int i = 0; i < kBytes / 2; ++i) image[i] = own_shared_memory<u16>()[i];
    asm volatile("cp.async.bulk.tensor.{0}d.global.shared::cta.bulk_group [%1, {1}}}], [%0];"
                 ::"r"(dynamic_shared_memory()), "l"(&to) : "memory");
    commit_tma_stores();
    wait_for_tma_stores<0>();
  )",
                                       box.rank(), at);
  using Kind = Parameter::Kind;
  return {.name = "round_trip",
          .threads = 1,
          .constants = {{"kBytes", 2 * box.product()}},
          .parameters = {{"from", Kind::tensor_map, DType::u16, "", box, swizzle},
                         {"image", Kind::pointer, DType::u16},
                         {"to", Kind::tensor_map, DType::u16, "", box, swizzle}},
          .body = body,
          .shared_bytes = int(2 * box.product())};
}

TEST_F(TensorMaps, DataGoesThroughAndBackAtEachRankAndSwizzle) {
  for (int rank = 1; rank <= kMaxMapRank; ++rank) {
    for (const int swizzle : {0, 32, 64, 128}) {
      SCOPED_TRACE(fmt::format("rank {}, swizzle {}", rank, swizzle));
      const std::array<int64_t, 5> all_box = {2, 1, 2, 9, swizzle == 0 ? 24 : swizzle / 2};
      const std::array<int64_t, 5> all_extents = {3, 3, 4, 11, 80};
      const Coord box(std::span{all_box}.last(rank));
      const Coord extents(std::span{all_extents}.last(rank));
      std::vector<uint16_t> values(extents.product());
      std::iota(values.begin(), values.end(), 1);
      const Buffer from(2 * values.size());
      const Buffer to(from.size());
      const Buffer image(2 * box.product());
      from.upload(values);
      to.set(0);
      runtime_.plan(round_trip(box, swizzle))
          .run({{"grid_x", 1},
                {"from", Tensor(from.data(), DType::u16, extents)},
                {"to", Tensor(to.data(), DType::u16, extents)},
                {"image", Tensor(image.data(), DType::u16, {box.product()})}},
               stream());

      std::vector<uint16_t> stored(values.size());
      std::vector<uint16_t> swizzled(box.product());
      for (int64_t i = 0; i < box.product(); ++i) {
        int64_t offset = 0;
        for (int64_t d = rank - 1, rest = i, stride = 1; d >= 0;
             rest /= box[int(d)], stride *= extents[int(d--)]) {
          offset += (rest % box[int(d)] + (d == rank - 1 ? 8 : 1)) * stride;
        }
        swizzled.at(Swizzle::of_bytes(swizzle, 2)(i)) = stored[offset] = values[offset];
      }
      EXPECT_TRUE(to.download<uint16_t>() == stored);
      EXPECT_TRUE(image.download<uint16_t>() == swizzled);
    }
  }
}

}  // namespace
}  // namespace tilejit
