#pragma once

// What the tests of tiles, FP8, epilogues and groups have in common.

#include <vector>

#include "runtime/engine.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "verify/gemm_data.hpp"

namespace tilejit::gemm {

using verify::Fit;
using verify::Gating;
using verify::GemmCall;
using verify::GemmData;

/// A problem from the command line's words, such as "n=8 k=16 dtype=e4m3 scaling=block". An
/// epilogue has no spaces. Of two words with one key, the later counts.
Gemm gemm_of(const std::string& words);

/// A problem, and how it is called.
struct Case {
  std::string words;
  int64_t m = 0;
  verify::Arrangement arrangement = {.fit = Fit::padded};
  std::vector<int32_t>
      routing{};  ///< Offsets or counts. The rows of `a` that it leaves out are NaN.
  LaunchOptions options{};
};

/// A case's operands. Each failure names the case and the kernel.
class CaseData : public GemmData {
 public:
  explicit CaseData(const Case& stated);

  /// Whether the call writes the right outputs, and nothing else.
  testing::AssertionResult is_right_after(const GemmCall& call, const std::string& kernel) const;

  /// Those of `out`, and of its scales.
  using Bits = std::vector<std::vector<uint32_t>>;
  Bits bits() const;

  /// Whether the rows that both have are the same.
  testing::AssertionResult starts_like(const Bits& expected, const std::string& kernel) const;

  const Case& stated() const { return stated_; }

 private:
  std::string describe(const std::string& kernel) const;

  Case stated_;
};

class GemmTest : public GpuTest {
 protected:
  GemmCall pinned(const Gemm& problem, const Tile& tile, Cluster cluster,
                  const LaunchOptions& options = {}) const;

  std::shared_ptr<Engine> engine_ = std::make_shared<Engine>(RuntimeOptions{});
};

/// The functions that take lists leave out the cases with FP8 inputs, on a GPU that refuses them.
class GemmCasesTest : public GemmTest {
 protected:
  static std::vector<Case> runnable(std::vector<Case> cases);

  /// Compiles what the selector can pick for them, in parallel.
  void warm_cases(const std::vector<Case>& cases) const;

  /// A misaligned `a` gets no room for a copy, if the general path can read it as it is.
  GemmCall planned(const CaseData& data) const;

  /// The selector's choice for aligned operands.
  std::string choice_for(const CaseData& data) const;

  /// Checks the call that the selector makes.
  testing::AssertionResult is_right(const CaseData& data) const {
    return data.is_right_after(planned(data), choice_for(data));
  }

  void check_each(const std::vector<Case>& cases) const;

  /// Also checks that each case of a list has the bits of its first, in the rows that both have.
  void check_alike(const std::vector<std::vector<Case>>& lists) const;

  enum class Tiles { all, one_of_each_height };

  /// With the selector overruled, each tile and cluster does each case on 8 SMs, so that blocks
  /// take many tiles, and must give the bits of the first. Then it does less than one tile.
  void check_tiles(Tiles tiles, const std::vector<Case>& wanted) const;

  /// Checks a call for which one packed operand is poison until the kernel in front has all but
  /// finished.
  testing::AssertionResult waits_for(const Tensor& operand, const CaseData& data) const;

 private:
  void check_kernels(const Case& stated, const Catalog& kernels) const;
};

/// Sets each byte of `count` contiguous elements, from that row and column on. The rows of a batch
/// are counted through all its matrices.
void set_bytes(const Tensor& matrix, int64_t row, int64_t column, int64_t count,
               unsigned char byte);

}  // namespace tilejit::gemm
