// Slices and ready-made distributions, against recorded answers and by brute force.

#include <algorithm>
#include <numeric>
#include <set>

#include "codegen/layout/access.hpp"
#include "codegen/layout/spec_json.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"
#include "tests/vectors.hpp"

namespace tilejit {
namespace {

Coord coord_of(const Json& list) { return Coord(list.get<std::vector<int64_t>>()); }

int64_t length_of(const Encoding& encoding, Factor factor) {
  return (factor.major == 0 ? encoding.r : encoding.h[factor.major - 1])[factor.minor];
}

void check_probe(const Distribution& whole, const Slice& slice, const Json& probe) {
  const Encoding& encoding = slice.distribution.encoding();
  int64_t thread = 0;
  for (size_t i = 0; i < encoding.p.size(); ++i) {
    for (const Factor factor : encoding.p[i]) thread *= length_of(encoding, factor);
    thread += probe["p"][i].get<int64_t>();
  }
  int64_t slot = 0;
  for (size_t i = 0; i < encoding.y.size(); ++i) {
    slot = slot * slice.y_lengths[i] + probe["y"][i].get<int64_t>();
  }
  EXPECT_EQ(slice.distribution.coordinate(thread, slot), coord_of(probe["x_sliced"]));
  EXPECT_EQ(whole.coordinate(thread, slice.slots[slot]), coord_of(probe["x_original"]));
}

TEST(Slice, AgreesWithEveryRecordedAnswer) {
  const auto rows = read_vectors("slice_vectors.jsonl");
  ASSERT_EQ(rows.size(), 170);
  for (const Json& row : rows) {
    SCOPED_TRACE(to_text(row));
    const Distribution whole = read_distribution(row["encoding"]);
    EXPECT_EQ(to_json(whole), row["encoding"]);
    const auto cut = [&] { return whole.slice(coord_of(row["begin"]), coord_of(row["end"])); };
    if (row["legal"] == false) {
      EXPECT_THAT(cut, is_refused("slice"));
      continue;
    }
    const Slice slice = cut();
    EXPECT_EQ(Json(slice.distribution.encoding().h), row["sliced_h"]);
    EXPECT_EQ(Json(slice.y_origins), row["y_origins"]);
    EXPECT_EQ(Json(slice.y_lengths), row["y_lengths"]);
    EXPECT_EQ(Json(slice.window), row["window"]);
    for (const Json& probe : row["probes"]) check_probe(whole, slice, probe);
  }
}

/// Rank 1 to 3 and at most 256 slots in all, with factors dealt to `p` and `y` in any order.
Distribution any_distribution(Seeded& random) {
  Encoding encoding = {.r = {random.pick({1, 1, 2})}, .p = {{Factor{0, 0}}, {}}};
  encoding.h.resize(random.between(1, 3));
  int64_t size = encoding.r[0];
  for (int64_t count = random.between(2, 6); count > 0; --count) {
    const int64_t length = random.pick({1, 2, 2, 3, 4, 4, 6, 8});
    if (size * length > 256) continue;
    size *= length;
    const auto major = static_cast<int>(random.between(1, std::ssize(encoding.h)));
    auto& lengths = encoding.h[major - 1];
    auto& digits = random.between(0, 2) > 0 ? encoding.y : encoding.p[random.between(0, 1)];
    digits.insert(digits.begin() + random.between(0, std::ssize(digits)),
                  {major, static_cast<int>(lengths.size())});
    lengths.push_back(length);
  }
  return Distribution(encoding);
}

MatrixCoord as_matrix(const Coord& at, const Coord& extents) {
  int64_t row = 0;
  for (int i = 0; i + 1 < at.rank(); ++i) row = row * extents[i] + at[i];
  return {row, at[at.rank() - 1]};
}

/// Each run that `runs_of` promises is there, and starts at a multiple of its length.
void expect_runs(const IndexMap& map) {
  const MatrixCoord runs = runs_of(map);
  const int64_t slots = map.row.mode(1).size();
  const int along = runs.row() > 1 ? 0 : 1;
  const int64_t run = runs[along];
  ASSERT_EQ(runs[1 - along], 1);
  ASSERT_EQ(slots % run, 0);
  for (int64_t thread = 0; run > 1 && thread < map.row.mode(0).size(); ++thread) {
    for (int64_t slot = 0; slot < slots; slot += run) {
      MatrixCoord at = map(thread, slot);
      ASSERT_EQ(at[along] % run, 0);
      for (int64_t i = 1; i < run; ++i) {
        ++at[along];
        ASSERT_EQ(map(thread, slot + i), at);
      }
    }
  }
}

void expect_each_element_held_evenly(const Distribution& distribution) {
  const Coord extents = distribution.extents();
  const IndexMap map = index_map(distribution);
  std::vector<int64_t> holders(extents.product());
  for (int64_t thread = 0; thread < distribution.threads(); ++thread) {
    for (int64_t slot = 0; slot < distribution.slots(); ++slot) {
      const MatrixCoord at = as_matrix(distribution.coordinate(thread, slot), extents);
      ASSERT_EQ(map(thread, slot), at);
      ++holders.at(at.row() * extents[extents.rank() - 1] + at.column());
    }
  }
  EXPECT_THAT(holders, testing::Each(distribution.encoding().r.at(0)));
  expect_runs(map);
}

/// A thread keeps the same share of its positions, in ascending order, as the slice is of the tile.
void expect_slice(const Distribution& whole, const Coord& begin, const Coord& end,
                  const Slice& slice) {
  const Coord extents = whole.extents();
  ASSERT_EQ(slice.distribution.extents(), end - begin);
  ASSERT_EQ(slice.distribution.threads(), whole.threads());
  const IndexMap map = index_map(whole, slice);
  std::vector<bool> window(whole.rank(), true);
  for (int64_t thread = 0; thread < whole.threads(); ++thread) {
    std::vector<std::set<int64_t>> owned(whole.rank());
    for (int64_t slot = 0; slot < whole.slots(); ++slot) {
      const Coord at = whole.coordinate(thread, slot);
      for (int i = 0; i < at.rank(); ++i) owned[i].insert(at[i]);
    }
    for (int64_t slot = 0; slot < slice.distribution.slots(); ++slot) {
      const Coord at = whole.coordinate(thread, slice.slots.at(slot));
      const Coord in_window = begin + slice.distribution.coordinate(thread, slot);
      ASSERT_EQ(map(thread, slot), as_matrix(at, extents));
      for (int i = 0; i < at.rank(); ++i) {
        const int64_t place = std::distance(owned[i].begin(), owned[i].find(at[i])) * extents[i] /
                              std::ssize(owned[i]);
        ASSERT_TRUE(place >= begin[i] && place < end[i]);
        window[i] = window[i] && at[i] == in_window[i];
      }
    }
  }
  EXPECT_EQ(std::set(slice.slots.begin(), slice.slots.end()).size(), slice.slots.size());
  EXPECT_EQ(slice.window, window);
  expect_runs(map);
}

TEST(Slice, KeepsItsShareOfEachThreadAndKnowsWhereThatLies) {
  Seeded random(3);
  int windows = 0;
  int others = 0;
  for (int round = 0; round < 1500 && !HasFailure(); ++round) {
    const Distribution whole = any_distribution(random);
    Coord end = whole.extents();
    Coord begin = end;
    for (int i = 0; i < end.rank(); ++i) {
      const int64_t parts = std::gcd(end[i], random.pick({1, 2, 3, 4, 8}));
      const int64_t length = end[i] / parts;
      begin[i] = length * random.between(0, parts - 1);
      end[i] = begin[i] + length;
    }
    SCOPED_TRACE(to_text(to_json(whole)) + to_string(begin) + to_string(end));
    std::optional<Slice> slice;
    try {
      slice = whole.slice(begin, end);
    } catch (const Error&) {
      EXPECT_NE(end - begin, whole.extents());
      continue;
    }
    expect_slice(whole, begin, end, *slice);
    ++(std::ranges::count(slice->window, false) == 0 ? windows : others);
  }
  EXPECT_GT(windows, 500);
  EXPECT_GT(others, 30);
}

TEST(Distribution, HoldsEachElementOnceInEachCopy) {
  Seeded random(4);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const Distribution distribution = any_distribution(random);
    SCOPED_TRACE(to_text(to_json(distribution)));
    expect_each_element_held_evenly(distribution);
  }
}

TEST(Distribution, CoalescedSuitsAnyTileAndThreadCount) {
  Seeded random(5);
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    std::vector<int64_t> extents(random.between(0, 2));
    for (int64_t& extent : extents) extent = random.size(6);
    extents.push_back(random.size(8) * random.pick({1, 2, 8}));
    const auto threads = static_cast<int>(random.pick<int64_t>({32, 96, random.size(64)}));
    const int vector = random.pick({1, 2, 3, 4, 8});
    const Distribution spread = coalesced(Coord(extents), threads, vector);
    SCOPED_TRACE(to_text(to_json(spread)));
    ASSERT_EQ(spread.extents(), Coord(extents));
    ASSERT_EQ(spread.threads(), threads);
    expect_each_element_held_evenly(spread);

    const int64_t run = std::gcd(extents.back(), vector);
    const IndexMap map = index_map(spread);
    EXPECT_GE(runs_of(map).column(), run & -run);
    const int64_t across = std::gcd(extents.back() / run, threads);
    for (int64_t i = 0; i < across * run; ++i) ASSERT_EQ(map(i / run, i % run), MatrixCoord(0, i));
  }
}

TEST(Distribution, ReadsReadyMadeFormsAndRefusesMalformedOnes) {
  const auto read = [](const char* text) { return read_distribution(parse_json(text)); };
  EXPECT_EQ(read(R"({"wgmma_accumulator":64,"warpgroups":2})"), wgmma_accumulator(64, 2));
  EXPECT_EQ(read(R"({"mma":"b","warps":[2,4]})"), mma_b({.warps = {2, 4}}));
  EXPECT_EQ(read(R"({"coalesced":[8,64],"vector":4})"), coalesced({8, 64}, 128, 4));
  EXPECT_THAT([&] { read(R"({"h":[[2]],"p":[null],"y":[[1,0]]})"); }, is_refused("p is [null]"));
  EXPECT_THAT([&] { read(R"({"h":[2],"y":[[1,0]]})"); }, is_refused("lists of lengths"));
  EXPECT_THAT([&] { read(R"({"h":[[],[],[],[],[],[],[],[],[]]})"); }, is_refused("1 to 8"));
  EXPECT_THAT([&] { read(R"({"h":[[65537]],"y":[[1,0]]})"); }, is_refused("past the limit"));
}

}  // namespace
}  // namespace tilejit
