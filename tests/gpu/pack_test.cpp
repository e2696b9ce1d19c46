#include "tests/checkpoints.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "verify/gpu.hpp"

namespace tilejit {
namespace {

using Packer = GpuTest;

void expect_round_trips(const std::vector<StoredLayer>& layers) {
  const Runtime runtime;
  Stream stream = verify::Gpu::get().stream;
  for (const StoredLayer& layer : layers) {
    const auto& [n, k, format, dtype, checkpoint, parts] = layer.problem;
    const verify::Buffer packed(packed_bytes(format, dtype, n, k));
    const Tensor in(packed.data(), DType::u8, {int64_t(packed.size())});
    std::vector<verify::Buffer> buffers;
    std::vector<Operand> operands = {{"out", in}};
    for (const auto& [name, tensor] : layer.tensors) {
      buffers.emplace_back(tensor.bytes.size()).upload(tensor.bytes);
      operands.push_back({name, Tensor(buffers.back().data(), tensor.dtype, tensor.shape)});
    }
    runtime.plan(Problem(layer.problem)).run(Operands(operands.data(), operands.size()), stream);

    HostTensor found(dtype, {n, k});
    const verify::Buffer out(found.bytes.size());
    runtime.plan(Unpack{n, k, format, dtype}).run({in, Tensor(out.data(), dtype, {n, k})}, stream);
    found.bytes = out.download<uint8_t>();
    EXPECT_TRUE(values_of(found) == layer.weights) << to_text(entry_of(layer.problem));
  }
}

TEST_F(Packer, MemcheckGivesTheWeightsThatEachCheckpointsOwnLibraryDoes) {
  expect_round_trips(published_layers());
}

TEST_F(Packer, GivesTheReferenceWeightsInEveryFormat) { expect_round_trips(random_layers()); }

}  // namespace
}  // namespace tilejit
