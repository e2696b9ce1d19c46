#pragma once

#include <numeric>

#include "tests/gpu/gpu_test.hpp"
#include "verify/moe_data.hpp"

namespace tilejit {

using verify::MoeData;
using verify::random_routing;

class MoeLayer : public GpuTest {
 protected:
  using Fit = verify::Fit;
  using Ids = std::vector<int64_t>;

  /// Neither width is a multiple of a tile, or of a block of scales.
  static Moe small() { return {.hidden = 272, .intermediate = 144, .experts = 12, .top_k = 3}; }

  /// The layer with 16-bit weights and, if this GPU takes them, FP8 ones.
  std::vector<Moe> warmed(const Moe& layer, std::initializer_list<int64_t> counts) const {
    Moe fp8 = layer;
    fp8.weight_dtype = DType::e4m3;
    return all_warmed({layer, fp8}, counts);
  }

  /// Returns the layers that this GPU takes, and compiles in parallel all that calls with these
  /// numbers of tokens need.
  std::vector<Moe> all_warmed(std::vector<Moe> layers,
                              std::initializer_list<int64_t> counts) const {
    const DType of_tokens = layers.front().dtype;
    if (!Gpu::get().target.has_fp8())
      std::erase_if(layers, [](const Moe& layer) { return layer.weight_dtype == DType::e4m3; });
    std::vector<Problem> problems = {Problem(Quantize{of_tokens})};
    for (const DType dtype : {of_tokens, DType::e4m3, DType::f32}) {
      problems.emplace_back(Copy{dtype});
      problems.emplace_back(Fill{dtype, dtype == DType::f32 ? Pattern(Uniform{}) : Normal{}});
    }
    for (const Moe& each : layers) {
      for (const int64_t tokens : counts) problems.emplace_back(each, Range{tokens, tokens});
    }
    warm(problems);
    return layers;
  }

  static std::string text_of(const Moe& layer, int64_t tokens) {
    return Problem(layer, {tokens, tokens}).json();
  }

  testing::AssertionResult is_right_after(const MoeData& data,
                                          const std::function<void(const MoeArgs&)>& call) const {
    if (const auto wrong = data.check(runtime_, call)) return testing::AssertionFailure() << *wrong;
    if (!data.out().guards_are_intact())
      return testing::AssertionFailure() << "it wrote outside out";
    return testing::AssertionSuccess();
  }

  testing::AssertionResult is_right(const Moe& layer, const MoeData& data,
                                    const LaunchOptions& options = {}) const {
    return is_right_after(
               data, [&](const MoeArgs& args) { runtime_.moe(layer, args, stream(), options); })
           << "\nfor " << text_of(layer, data.args().tokens.extents()[0]);
  }

  /// Every fourth id is one of `others` in turn, and so are all those of the last of several
  /// tokens.
  static Ids partly_skipped(const Moe& layer, int64_t tokens, const Ids& others) {
    Ids ids = random_routing(layer, tokens, 2);
    for (size_t slot = 0; slot < ids.size(); ++slot) {
      if (slot % 4 == 1 || (tokens > 1 && slot + layer.top_k >= ids.size()))
        ids[slot] = others[slot / 4 % others.size()];
    }
    return ids;
  }

  static Tensor bytes_of(const Buffer& buffer) {
    return {buffer.data(), DType::u8, {static_cast<int64_t>(buffer.size())}};
  }

  /// One call with all these tokens must give the bits that a call for each count gives.
  void expect_same_bits_in_batches(const Moe& layer, std::initializer_list<int64_t> counts) const {
    const int64_t tokens = std::reduce(counts.begin(), counts.end());
    const MoeData data(layer, tokens, {});
    EXPECT_TRUE(is_right(layer, data));
    const std::vector<uint32_t> together = data.out().bits();
    data.out().poison();
    int64_t first = 0;
    for (const int64_t count : counts) {
      MoeArgs args = data.args();
      for (Tensor* rows : {&args.tokens, &args.expert_ids, &args.router_weights, &args.out}) {
        const int64_t offset = first * rows->strides()[0] * size_of(rows->dtype());
        *rows = Tensor(static_cast<std::byte*>(rows->data()) + offset, rows->dtype(),
                       {count, rows->extents()[1]});
      }
      runtime_.moe(layer, args, stream());
      first += count;
    }
    EXPECT_TRUE(data.out().bits() == together) << text_of(layer, tokens);
  }

  /// Every operand and the workspace end where their memory does.
  void expect_right_with_no_guards(const Moe& layer, int64_t tokens) const {
    MoeData data(layer, tokens, {.fit = Fit::bare}, DType::i64);
    data.route(partly_skipped(layer, tokens, {-1, 12, 1 << 30}));
    const Buffer workspace(runtime_.plan(layer).workspace_bytes(data.args()));
    EXPECT_TRUE(is_right_after(data, [&](MoeArgs args) {
      args.workspace = bytes_of(workspace);
      runtime_.moe(layer, args, stream());
    })) << text_of(layer, tokens);
  }
};

}  // namespace tilejit
