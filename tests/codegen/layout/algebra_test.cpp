// The algebra against recorded answers, and against its laws at every coordinate.

#include <algorithm>
#include <functional>
#include <set>

#include "codegen/layout/modes.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"
#include "tests/vectors.hpp"

namespace tilejit {
namespace {

std::vector<int64_t> offsets_of(const Layout& layout) {
  std::vector<int64_t> offsets(layout.size());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) offsets[i] = layout(i);
  return offsets;
}

/// The stride of a mode of size 1 means nothing.
Layout without_unused_strides(const Layout& layout) {
  if (layout.shape().is_integer()) return layout.size() == 1 ? Layout(1, 0) : layout;
  std::vector<Layout> modes;
  modes.reserve(layout.rank());
  for (int i = 0; i < layout.rank(); ++i) modes.push_back(without_unused_strides(layout.mode(i)));
  return Layout::of_modes(modes);
}

Layout apply_row(const std::string& op, const Layout& a, const Json& second) {
  if (op == "coalesce") return coalesce(a);
  if (op == "right_inverse") return right_inverse(a);
  if (op == "complement") return complement(a, second.get<int64_t>());
  const Layout b = parse_layout(second.get<std::string>());
  if (op == "composition") return composition(a, b);
  if (op == "logical_divide") return logical_divide(a, b);
  EXPECT_EQ(op, "logical_product");
  return logical_product(a, b);
}

void check_row(const Json& row) {
  const std::string op = row["op"];
  const Layout a = parse_layout(row["args"][0].get<std::string>());
  const Json& second = row["args"].back();
  const Json& result = row["result"];
  if (op == "size" || op == "cosize") {
    EXPECT_EQ(op == "size" ? a.size() : a.cosize(), result.get<int64_t>());
  } else if (op == "index") {
    EXPECT_EQ(a(parse_int_tuple(second.get<std::string>())), result.get<int64_t>());
  } else if (op == "left_inverse") {
    const Layout found = left_inverse(a);
    const Layout recorded = parse_layout(result.get<std::string>());
    for (const int64_t offset : offsets_of(a)) ASSERT_EQ(found(offset), recorded(offset));
  } else {
    EXPECT_EQ(to_string(without_unused_strides(apply_row(op, a, second))),
              to_string(without_unused_strides(parse_layout(result.get<std::string>()))));
  }
}

TEST(Algebra, AgreesWithEveryRecordedAnswer) {
  const auto rows = read_vectors("layout_vectors.jsonl");
  ASSERT_EQ(rows.size(), 800);
  for (const Json& row : rows) {
    SCOPED_TRACE(to_text(row));
    EXPECT_NO_THROW(check_row(row));
  }
}

TEST(Algebra, RefusesWhatHasNoRightAnswer) {
  const Layout padded = parse_layout("(4,3):(1,10)");
  EXPECT_THAT([&] { composition(padded, parse_layout("6:1")); }, is_refused("extent 6", "4:1"));
  EXPECT_THAT([&] { composition(padded, parse_layout("(3,2):(1,2)")); }, is_refused("overlapping"));
  EXPECT_THAT([] { left_inverse(parse_layout("(2,2):(1,3)")); },
              is_refused("left inverse", "stride 3"));
  EXPECT_THAT([] { left_inverse(parse_layout("(2,2):(1,0)")); }, is_refused("repeats an offset"));
  EXPECT_THAT([] { complement(Layout(4, 1), 0); }, is_refused("size is 0"));
}

class Laws : public testing::Test {
 protected:
  static constexpr int kRounds = 600;

  /// Up to three leaves, some of them nested. Half are packed in some order, with or without gaps.
  Layout any_layout() {
    Modes leaves(random_.between(1, 3));
    const bool is_packed = random_.between(0, 1) == 0;
    int64_t span = 1;
    for (int64_t i = 0; i < std::ssize(leaves); ++i) {
      const int64_t extent = random_.pick({1, 2, 2, 3, 4, 4, 6});
      leaves[i] = {extent, is_packed ? span * random_.pick({1, 1, 1, 2}) : random_.between(0, 12)};
      span = extent * leaves[i].stride;
      std::swap(leaves[i], leaves[random_.between(0, i)]);
    }
    if (leaves.size() < 3 || random_.between(0, 1) == 0) return layout_of(leaves);
    return Layout::of_modes({layout_of({leaves[0], leaves[1]}), layout_of(leaves[2])});
  }

  /// Checks a law on drawn layouts. The operation may refuse, but must often answer.
  void check(const std::function<Layout(const Layout&, const Layout&)>& operation,
             const std::function<void(const Layout&, const Layout&, const Layout&)>& law) {
    int answered = 0;
    for (int round = 0; round < kRounds && !HasFailure(); ++round) {
      const Layout a = any_layout();
      const Layout b = any_layout();
      std::optional<Layout> result;
      try {
        result = operation(a, b);
      } catch (const Error&) {
        continue;
      }
      ++answered;
      SCOPED_TRACE(to_string(a) + " and " + to_string(b) + " gave " + to_string(*result));
      law(a, b, *result);
    }
    EXPECT_GT(answered, kRounds / 4);
  }

 private:
  Seeded random_{7};
};

/// `layout(index)`, going on along the last mode that is over 1.
int64_t extended(const Layout& layout, int64_t index) {
  Modes modes = flatten(layout);
  while (!modes.empty() && modes.back().extent == 1) modes.pop_back();
  if (modes.empty()) return 0;
  modes.back().extent += index;
  return layout_of(modes)(index);
}

TEST_F(Laws, SizeCosizeAndIndexCountTheCoordinates) {
  check([](auto& a, auto& b) { return Layout::of_modes({a, b}); },
        [](const Layout& a, const Layout& b, const Layout& both) {
          EXPECT_EQ(a.cosize(), std::ranges::max(offsets_of(a)) + 1);
          EXPECT_EQ(both.size(), a.size() * b.size());
          const int64_t j = b.size() / 2;
          for (int64_t i = 0; i < a.size(); ++i) {
            ASSERT_EQ(both({i, j}), a(i) + b(j));
            ASSERT_EQ(both(i + a.size() * j), a(i) + b(j));
          }
          EXPECT_EQ(parse_layout(to_string(both)), both);
        });
}

TEST_F(Laws, CoalesceKeepsEveryOffsetAndLeavesNothingToMerge) {
  check([](auto& a, auto&) { return coalesce(a); },
        [](const Layout& a, const Layout&, const Layout& result) {
          EXPECT_EQ(offsets_of(result), offsets_of(a));
          const Modes modes = flatten(result);
          for (size_t i = 1; i < modes.size(); ++i) {
            EXPECT_GT(std::min(modes[i - 1].extent, modes[i].extent), 1);
            EXPECT_NE(modes[i - 1].extent * modes[i - 1].stride, modes[i].stride);
          }
        });
}

TEST_F(Laws, CompositionAppliesOneAfterTheOther) {
  check(composition, [](const Layout& a, const Layout& b, const Layout& result) {
    ASSERT_EQ(result.size(), b.size());
    for (int64_t i = 0; i < b.size(); ++i) ASSERT_EQ(result(i), extended(a, b(i)));
    for (int i = 0; b.rank() > 1 && i < b.rank(); ++i) {
      EXPECT_EQ(result.mode(i).size(), b.mode(i).size());
    }
  });
}

TEST_F(Laws, ComplementAscendsAndFillsEachGapOnce) {
  check([](auto& a, auto& b) { return complement(a, b.cosize()); },
        [](const Layout& a, const Layout& b, const Layout& result) {
          const auto starts = offsets_of(result);
          EXPECT_TRUE(std::ranges::is_sorted(starts));
          const auto offsets = offsets_of(a);
          std::vector<int64_t> sums;
          for (const int64_t offset : std::set(offsets.begin(), offsets.end())) {
            for (const int64_t start : starts) sums.push_back(start + offset);
          }
          std::ranges::sort(sums);
          EXPECT_GE(std::ssize(sums), b.cosize());
          for (int64_t i = 0; i < std::ssize(sums); ++i) ASSERT_EQ(sums[i], i);
        });
}

TEST_F(Laws, RightInverseIsUndoneByTheLayout) {
  check([](auto& a, auto&) { return right_inverse(a); },
        [](const Layout& a, const Layout&, const Layout& result) {
          for (int64_t i = 0; i < result.size(); ++i) ASSERT_EQ(a(result(i)), i);
          const auto offsets = offsets_of(a);
          const std::set image(offsets.begin(), offsets.end());
          // With no offset repeated, it goes as far as any inverse could.
          EXPECT_TRUE(image.size() < offsets.size() || !image.contains(result.size()));
        });
}

TEST_F(Laws, LeftInverseUndoesTheLayout) {
  check([](auto& a, auto&) { return left_inverse(a); },
        [](const Layout& a, const Layout&, const Layout& result) {
          for (int64_t i = 0; i < a.size(); ++i) ASSERT_EQ(result(a(i)), i);
        });
}

TEST_F(Laws, DivideRunsThroughATileAndThenThroughTheTiles) {
  check(logical_divide, [](const Layout& a, const Layout& b, const Layout& result) {
    const auto starts = offsets_of(complement(b, a.size()));
    ASSERT_EQ(result.rank(), 2);
    ASSERT_EQ(result.mode(0).size(), b.size());
    ASSERT_EQ(result.mode(1).size(), std::ssize(starts));
    const auto offsets = offsets_of(result);
    const auto tile = offsets_of(b);
    for (size_t i = 0; i < offsets.size(); ++i) {
      ASSERT_EQ(offsets[i], extended(a, tile[i % tile.size()] + starts[i / tile.size()]));
    }
  });
}

TEST_F(Laws, ProductLaysOutCopiesAsTheSecondLayout) {
  check(logical_product, [](const Layout& a, const Layout& b, const Layout& result) {
    ASSERT_EQ(result.rank(), 2);
    EXPECT_EQ(result.mode(0), a);
    const Layout copies = result.mode(1);
    const Layout starts = complement(a, a.size() * b.cosize());
    ASSERT_EQ(copies.size(), b.size());
    for (int64_t i = 0; i < b.size(); ++i) ASSERT_EQ(copies(i), starts(b(i)));
  });
}

}  // namespace
}  // namespace tilejit
