// The kernels' own packer and decoder, run on the host.

#include "codegen/ops/pack/bind.hpp"
#include "tests/checkpoints.hpp"
#include "tests/refusal.hpp"

namespace tilejit {
namespace {

template <class Problem>
void run_on_host(const Problem& problem, const std::vector<Operand>& operands) {
  const Call call = {Schema<Problem>::kOp, operands};
  make_op(problem)->check(call);
  const auto params = pack::params_of(problem, call);
  for (int64_t item = 0; item < items_of(params); ++item) do_item(params, item);
}

std::vector<double> round_trip(StoredLayer layer, const Coord& stack = {}) {
  const auto& [n, k, format, dtype, checkpoint, parts] = layer.problem;
  const auto stacked = [&](std::vector<int64_t> extents) {
    extents.insert(extents.begin(), stack.begin(), stack.end());
    return Coord(extents);
  };
  HostTensor packed(DType::u8, stacked({packed_bytes(format, dtype, n, k)}));
  std::ranges::fill(packed.bytes, 0xff);
  std::vector<Operand> operands = {{"out", packed.view()}};
  for (auto& [name, tensor] : layer.tensors) operands.push_back({name, tensor.view()});
  run_on_host(layer.problem, operands);
  HostTensor out(dtype, stacked({n, k}));
  run_on_host(Unpack{n, k, format, dtype}, {{"in", packed.view()}, {"out", out.view()}});
  return values_of(out);
}

void expect_round_trips(const std::vector<StoredLayer>& layers) {
  for (const StoredLayer& layer : layers) {
    const std::vector<double> found = round_trip(layer);
    ASSERT_EQ(found.size(), layer.weights.size());
    const auto [got, wanted] = std::ranges::mismatch(found, layer.weights);
    EXPECT_TRUE(got == found.end()) << to_text(entry_of(layer.problem)) << ": weight "
                                    << got - found.begin() << " is " << *got << ", not " << *wanted;
  }
}

TEST(Pack, GivesTheWeightsThatEachCheckpointsOwnLibraryDoes) {
  const std::vector<StoredLayer> layers = published_layers();
  ASSERT_EQ(layers.size(), 17);
  expect_round_trips(layers);
}

TEST(Pack, GivesTheReferenceWeightsInEveryFormat) { expect_round_trips(random_layers()); }

TEST(Pack, TakesAStackOfExperts) {
  for (const char* format : {"int4_g32_zp", "nvfp4", "e4m3_tensor"}) {
    StoredLayer both = RandomLayer({24, 160, format}, 1).layer();
    const StoredLayer second = RandomLayer({24, 160, format}, 2).layer();
    both.weights.insert(both.weights.end(), second.weights.begin(), second.weights.end());
    for (auto& [name, tensor] : both.tensors) {
      std::ranges::copy(second.tensors.at(name).bytes, std::back_inserter(tensor.bytes));
      std::vector<int64_t> extents = {2};
      extents.insert(extents.end(), tensor.shape.begin(), tensor.shape.end());
      tensor.shape = Coord(extents);
    }
    EXPECT_EQ(round_trip(both, {2}), both.weights) << format;
  }
}

TEST(Pack, NamesTheTensorThatIsWrong) {
  const auto with = [](const std::string& name, DType dtype, const Coord& shape,
                       const char* format = "int4_g32_zp") {
    return [=] {
      StoredLayer layer = RandomLayer({16, 64, format}, 1).layer();
      layer.tensors[name] = {dtype, shape};
      round_trip(layer);
    };
  };
  EXPECT_THAT(with("codes", DType::i32, {8, 16}),
              is_refused("codes is [8, 16]", "[16, 8]", "compressed-tensors"));
  EXPECT_THAT(with("codes", DType::u8, {16, 32}), is_refused("codes is u8", "i32"));
  EXPECT_THAT(with("scales", DType::f16, {2, 16}), is_refused("scales is [2, 16]", "[16, 2]"));
  EXPECT_THAT(with("scales", DType::f16, {16, 2}, "mxfp4"), is_refused("scales is f16", "e8m0"));
  EXPECT_THAT(with("zero_points", DType::i32, {16, 2}), is_refused("zero_points", "[2, 2]"));
  EXPECT_THAT(with("zero_points", DType::i32, {2, 2}, "int4_g32"),
              is_refused("zero_points is given"));
  EXPECT_THAT(with("global_scales", DType::f32, {2}, "nvfp4"), is_refused("global_scales is [2]"));
  EXPECT_THAT(with("g_idx", DType::i32, {64}), is_refused("act-order"));
}

TEST(Pack, NamesTheKeyThatIsWrong) {
  const auto making = [](const Pack& problem) { return [=] { make_op(problem); }; };
  EXPECT_THAT(making({16, 64, "int3"}), is_refused("format is \"int3\"", "int4_g32"));
  EXPECT_THAT(making({16, 96, "int4_g64"}), is_refused("k is 96", "64"));
  EXPECT_THAT(making({-1, 64, "int4_g64"}), is_refused("n is -1"));
  EXPECT_THAT(making({1 << 30, 1 << 30, "int4_g64"}), is_refused("2^39"));
  EXPECT_THAT(making({16, 64, "mxfp4", DType::f32}), is_refused("dtype is f32"));
  EXPECT_THAT(making({16, 64, "mxfp4", DType::bf16, Checkpoint::awq}), is_refused("awq", "mxfp4"));
  EXPECT_THAT(making({.n = 16, .k = 64, .format = "nvfp4", .parts = Coord{8, 9}}),
              is_refused("parts", "add up to n"));
  EXPECT_THAT(making({.n = 16, .k = 64, .format = "mxfp4", .parts = Coord{8, 8}}),
              is_refused("parts is given"));
}

TEST(Pack, ABufferForAnotherDTypeOrSizeIsRefused) {
  HostTensor packed(DType::u8, {packed_bytes("int4_g128", DType::f16, 32, 256)});
  for (const auto& [dtype, n] : {std::pair{DType::bf16, 32}, {DType::f16, 64}}) {
    HostTensor out(dtype, {n, 256});
    const Unpack problem = {n, 256, "int4_g128", dtype};
    EXPECT_THAT([&] { run_on_host(problem, {{"in", packed.view()}, {"out", out.view()}}); },
                is_refused("in is [", "packed for this format"));
  }
}

}  // namespace
}  // namespace tilejit
