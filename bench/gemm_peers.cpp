#include "bench/gemm_peers.hpp"

#include <memory>

#include "bench/cublaslt.hpp"
#include "codegen/base/arithmetic.hpp"

namespace tilejit::bench {
namespace {

using verify::GemmCall;
using verify::GemmData;

/// Adds each heuristic that can run. `run` makes a whole call with one, and `check` checks that.
template <class Run, class Check>
void add_heuristics(Scaling scaling, const GemmArgs& product, Peers& peers, const Run& run,
                    const Check& check) {
  std::shared_ptr<const CublasLtGemm> peer;
  try {
    peer = std::make_shared<CublasLtGemm>(scaling, product);
  } catch (const Error& error) {
    peers.faults.emplace_back(error.what());
    return;
  }
  if (peer->algorithms() == 0) peers.faults.emplace_back("cuBLASLt has no kernel");
  for (size_t i = 0; i < peer->algorithms(); ++i) {
    const GemmCall call = [=](const GemmArgs& args) { run(*peer, i, args); };
    std::optional<std::string> fault;
    try {
      fault = check(call);
      peers.contenders.push_back({i == 0 ? "cublaslt_first" : "cublaslt", call});
    } catch (const Error& error) {
      fault = error.what();
    }
    if (fault) peers.faults.push_back(fmt::format("heuristic {}: {}", i, *fault));
  }
}

/// The product with the gate's weights and those of up, which follow them.
GemmArgs merged_product(const GemmArgs& gated, const verify::Matrix& merged) {
  const auto extents = gated.b.extents();
  return {gated.a, Tensor(gated.b.data(), DType::bf16, {2 * extents[0], extents[1]}),
          merged.tensor()};
}

/// The activation is the epilogue of an empty product, whose operands are the halves of `merged`.
std::optional<std::string> check_activation(const Tensor& merged, const Tensor& out) {
  const int64_t m = out.extents()[0];
  const int64_t n = out.extents()[1];
  const auto half = [&](int64_t first) {
    return Tensor(static_cast<uint16_t*>(merged.data()) + first, DType::bf16, {m, n}, {2 * n, 1});
  };
  constexpr auto kMatrix = EpilogueOperand::Kind::matrix;
  const Gemm problem = {
      .n = n, .epilogue = "acc + silu(g) * u", .operands = {{"g", kMatrix}, {"u", kMatrix}}};
  const std::array<Operand, 2> halves = {{{"g", half(0)}, {"u", half(n)}}};
  const GemmArgs args = {.a = Tensor(nullptr, DType::bf16, {m, 0}),
                         .b = Tensor(nullptr, DType::bf16, {n, 0}),
                         .out = out,
                         .operands = halves};
  return verify::GemmReference(problem, args).check(args);
}

}  // namespace

void add_floor(const GemmData& data, Peers& peers) {
  static const verify::Kernel read("probes.cuh", "read_once");
  const GemmCall call = [vectors = data.weight_bytes() / 16](const GemmArgs& args) {
    read({.blocks = 264, .threads = 512, .overlap = true}, args.b.data(), vectors, nullptr);
  };
  call(data.args());
  peers.contenders.push_back({"floor", call});
}

void add_cublaslt(const GemmData& data, Peers& peers) {
  add_heuristics(
      data.problem().scaling, data.args(), peers,
      [](const CublasLtGemm& peer, size_t i, const GemmArgs& args) { peer.run(i, args); },
      [&](const GemmCall& call) { return data.check(call); });
}

void add_unfused(const GemmData& data, Peers& peers) {
  static const verify::Kernel activate("activation.cuh", "silu_and_multiply");
  const int64_t n = data.problem().n;
  const int64_t vectors = data.m() * n / 8;
  const verify::Matrix merged(DType::bf16, 1, data.m(), 2 * n);
  const GemmArgs product = merged_product(data.args(), merged);
  const verify::GemmReference reference({.n = 2 * n}, product);
  const auto run = [=](const CublasLtGemm& peer, size_t i, const GemmArgs& args) {
    peer.run(i, merged_product(args, merged));
    activate({.blocks = ceil_div(vectors, 256), .overlap = true}, merged.tensor().data(),
             args.out.data(), static_cast<unsigned>(n / 8), static_cast<unsigned>(vectors));
  };
  add_heuristics(Scaling::tensor, product, peers, run, [&](const GemmCall& call) {
    merged.poison();
    data.outputs().front().poison();
    call(data.args());
    const auto wrong = reference.check(product);
    return wrong ? wrong : check_activation(merged.tensor(), data.args().out);
  });
}

}  // namespace tilejit::bench
