#include "codegen/ops/custom/reduction.hpp"

#include <map>
#include <set>

#include <gmock/gmock.h>
#include <llvm/ADT/STLExtras.h>

#include "codegen/layout/access.hpp"
#include "tests/custom_kernels.hpp"

namespace tilejit::custom {
namespace {

/// For each thread, some lists of elements. An element is given by its row-major index.
using Held = std::vector<std::vector<std::vector<int64_t>>>;

/// The totals that the steps make of the threads' results, by group and result.
auto totals_of(const Reduction& steps, const Held& results) {
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> totals;
  std::set<std::pair<int64_t, int64_t>> written;
  for (int64_t thread = 0; thread < std::ssize(results); ++thread) {
    if (steps.copy(thread) != 0) continue;
    const int64_t group = steps.group(thread);
    EXPECT_TRUE(written.emplace(group, steps.part(thread)).second);
    for (int lane = 0; lane < 32; ++lane) {
      if ((lane & ~steps.lanes) != 0) continue;
      const auto& other = results.at(thread ^ lane);
      for (size_t i = 0; i < other.size(); ++i) llvm::append_range(totals[{group, i}], other[i]);
    }
  }
  EXPECT_EQ(written.size(), steps.group.cosize() * steps.part.cosize());
  for (auto& total : totals) std::ranges::sort(total.second);
  return totals;
}

/// Carries out the steps on lists of elements in place of numbers, and compares each slot's result
/// with the elements that should be in it.
void check_reduction(const Distribution& tile, const std::vector<MatrixCoord>& elements, Per per) {
  constexpr int64_t kPitch = 1 << 20;
  const Reduction steps = reduction_of(tile, per);
  const int64_t slots = tile.slots();
  std::map<int64_t, std::set<int64_t>> lines;
  std::set<std::tuple<int64_t, int64_t, int64_t>> uses;
  Held results(tile.threads(), Held::value_type(steps.result.cosize()));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const MatrixCoord& at = elements[i];
    const int64_t line = per == Per::tile ? 0 : per == Per::row ? at.row() : at.column();
    const int64_t result = steps.result(i % slots);
    std::vector<int64_t>& terms = results[i / slots][result];
    if (i < slots) {
      ASSERT_EQ(steps.term(i) == 0, terms.empty());
    }
    terms.push_back(at.row() * kPitch + at.column());
    lines[line].insert(terms.back());
    uses.emplace(steps.group(i / slots), result, line);
  }
  const auto totals = totals_of(steps, results);
  for (const auto& [group, result, line] : uses)
    ASSERT_TRUE(std::ranges::equal(totals.at({group, result}), lines[line])) << line;
}

void check_reductions(const Distribution& tile, const IndexMap& map) {
  SCOPED_TRACE(to_string(map.row) + " and " + to_string(map.column));
  std::vector<MatrixCoord> elements;
  const int64_t slots = tile.slots();
  for (int64_t thread = 0; thread < tile.threads(); ++thread) {
    for (int64_t slot = 0; slot < slots; ++slot) elements.push_back(map(thread, slot));
  }
  for (const Per per : {Per::tile, Per::row, Per::column}) check_reduction(tile, elements, per);
}

TEST(Reduction, EachResultHasEachOfItsElementsOnce) {
  for (const ReductionCase& sample : reduction_samples())
    check_reductions(sample.tile, index_map(sample.tile));
  Seeded random(1);
  for (int i = 0; i < 40; ++i) {
    const Distribution tile = random_distribution(random);
    check_reductions(tile, index_map(tile));
  }
}

TEST(Reduction, ASliceThatIsNoWindowHasItsOwnElements) {
  const Distribution whole = wgmma_accumulator(32);
  const Slice slice = whole.slice({32, 16}, {64, 32});
  check_reductions(slice.distribution, index_map(whole, slice));
}

TEST(Reduction, ShufflesDoWhatTheyCan) {
  const Reduction rows = reduction_of(wgmma_accumulator(64), Per::row);
  EXPECT_EQ(rows.lanes, 3);
  EXPECT_EQ(rows.part.cosize(), 1);
  const Reduction all = reduction_of(coalesced({2560}, 256, 4), Per::tile);
  EXPECT_EQ(all.lanes, 31);
  EXPECT_EQ(all.part.cosize(), 4);
}

}  // namespace
}  // namespace tilejit::custom
