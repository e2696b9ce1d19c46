#include "tests/gpu/attention_test.hpp"

#include "verify/host_copy.hpp"

namespace tilejit {
namespace {

using enum DType;

class Attending : public GpuTest {
 protected:
  static constexpr int kTexts = 2;

  Texts seeded_texts(const Attention& problem, int length, bool is_causal) {
    Texts texts(problem, random_.pick({1, 2, 3}), random_.pick({1, 3, 4, 8}), kTexts, length);
    AttentionArgs& settings = texts.settings;
    settings.causal = is_causal;
    settings.window = random_.pick<int64_t>({0, 0, 0, 128, random_.size(length)});
    settings.soft_cap = random_.pick({0.0, 0.0, 3.0});
    if (random_.between(0, 2) == 0) settings.scale = 0.3;
    if (random_.between(0, 2) == 0)
      settings.sinks =
          made_.vector(random_.pick({f32, problem.dtype}), texts.heads, Normal{4, 2, 2});
    if (problem.cache_dtype == e4m3) {
      settings.k_scale = made_.vector(f32, texts.kv_heads, Uniform{5, 0.5, 2});
      settings.v_scale = made_.vector(f32, 1, Uniform{6, 0.5, 2});
    }
    return texts;
  }

  /// Decoding, speculative tokens, chunks, whole prompts, and sequences with no query.
  std::vector<Piece> seeded_pieces(int longest, int most) {
    std::vector<Piece> pieces(random_.size(most));
    const int kinds = random_.pick({1, 2, 5});
    for (auto& [text, length, queries] : pieces) {
      text = int(random_.between(0, kTexts - 1));
      length = int(random_.pick({random_.size(longest), random_.between(1, longest)}));
      const std::array<int64_t, 5> counts = {1, random_.size(6), random_.size(length), length, 0};
      queries = std::min(length, int(counts.at(random_.between(0, kinds - 1))));
    }
    pieces[0].queries = std::max(pieces[0].queries, 1);
    return pieces;
  }

  void attend(const Attention& problem, const Batch& batch) {
    runtime_.plan(problem).run(batch.args, stream(), any_options(random_));
  }

  void check_values(const Attention& problem, int rounds, int longest) {
    for (int round = 0; round < rounds; ++round) {
      const Texts texts = seeded_texts(problem, longest, round % 3 != 2);
      const Batch batch(texts, seeded_pieces(longest, 12), random_);
      SCOPED_TRACE(fmt::format("{}, round {}", Problem(problem).json(), round));
      ASSERT_EQ(verify::check_attention(problem, batch.args, [&] { attend(problem, batch); }),
                std::nullopt);
      ASSERT_TRUE(batch.made.guards_are_intact());
    }
  }

  /// Compares the pieces of seeded batches with the whole texts, each of which is one prompt.
  void check_bits(const Attention& problem, int rounds, int longest, int most_pieces) {
    const Texts texts = seeded_texts(problem, longest, true);
    const Batch whole(texts, {{0, longest, longest}, {1, longest, longest}}, random_);
    attend(problem, whole);
    const std::vector<std::byte> wanted = whole.output();
    for (int round = 0; round < rounds; ++round) {
      const Batch batch(texts, seeded_pieces(longest, most_pieces), random_);
      attend(problem, batch);
      const std::vector<std::byte> found = batch.output();
      const std::byte* next = found.data();
      for (const Piece& piece : batch.pieces) {
        const int64_t first = texts.index_of(piece, piece.length - piece.queries);
        const int64_t bytes = piece.queries * texts.query_bytes();
        ASSERT_EQ(std::memcmp(next, wanted.data() + first * texts.query_bytes(), bytes), 0)
            << Problem(problem).json() << ", round " << round << ": " << piece.queries
            << " queries of " << piece.length;
        next += bytes;
      }
    }
  }

  Seeded random_{1};
  Arena made_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest has no other way.
class AttendingWith : public Attending, public testing::WithParamInterface<Attention> {};

TEST_P(AttendingWith, SeededBatchesMatchTheReference) { check_values(GetParam(), 9, 900); }

TEST_P(AttendingWith, AQueryHasTheSameBitsInAnyBatchChunkAndCache) {
  for (int model = 0; model < 3; ++model) check_bits(GetParam(), 5, 1700, 5);
}

INSTANTIATE_TEST_SUITE_P(, AttendingWith,
                         testing::Values(Attention{bf16, 128}, Attention{f16, 64},
                                         Attention{bf16, 256}, Attention{f16, 128, e4m3},
                                         Attention{bf16, 64, e4m3}, Attention{bf16, 256, e4m3}));

TEST_F(Attending, ManySequencesKeepTheirBits) { check_bits({bf16, 64}, 8, 700, 150); }

TEST_F(Attending, LongContextsKeepTheirBits) { check_bits({bf16, 64}, 8, 20000, 2); }

TEST_F(Attending, MemcheckSeededBatches) { check_values({bf16, 64}, 3, 700); }

TEST_F(Attending, MemcheckTablesOfAnyContentStayInsideTheOperands) {
  const Texts texts({bf16, 64}, 2, 4, 1, 900);
  for (const int32_t wild : {-1, INT32_MIN, INT32_MAX, 100000}) {
    for (const auto table : {&AttentionArgs::lengths, &AttentionArgs::starts,
                             &AttentionArgs::padding, &AttentionArgs::page_table}) {
      Batch batch(texts, {{0, 900, 1}, {0, 300, 200}}, random_);
      if (table == &AttentionArgs::page_table) {
        batch.args.page_table = batch.made.copy_of(std::vector(2, wild), i32, {2, 1});
      } else {
        std::vector<int32_t> entries(table == &AttentionArgs::starts ? 3 : 2, 1);
        entries[1] = wild;
        batch.args.*table = batch.made.table(entries);
      }
      attend(texts.problem, batch);
      ASSERT_TRUE(batch.made.guards_are_intact());
    }
  }
}

TEST_F(Attending, AQueryThatSeesNoKeyGetsZeros) {
  const Texts texts({bf16, 64}, 1, 2, 1, 3);
  Batch batch(texts, {{0, 3, 3}}, random_);
  batch.args.lengths = batch.made.table({1});
  attend(texts.problem, batch);
  const verify::HostCopy out(batch.args.out);
  for (int row = 0; row < 4; ++row) EXPECT_THAT(out.row(row), testing::Each(0));
  EXPECT_EQ(out.row(4), verify::HostCopy(made_.copy_of(texts.values, bf16, {3, 64})).row(0));
}

TEST_F(Attending, OneGraphServesAnyLengths) {
  const Texts texts({bf16, 128}, 2, 4, 1, 3000);
  const Batch batch(texts, {{0, 3000, 1}, {0, 3000, 300}, {0, 3000, 3}}, random_);
  attend(texts.problem, batch);
  const verify::Graph graph([&] { runtime_.plan(texts.problem).run(batch.args, stream()); });
  for (const auto& [lengths, starts] :
       {std::pair<std::vector<int32_t>, std::vector<int32_t>>{{3000, 17, 2500}, {0, 2, 3, 304}},
        {{304, 0, 0}, {0, 304, 304, 304}}}) {
    Buffer::copy(batch.args.lengths.data(), lengths.data(), 12);
    Buffer::copy(batch.args.starts.data(), starts.data(), 16);
    EXPECT_EQ(verify::check_attention(texts.problem, batch.args, [&] { graph.replay(); }),
              std::nullopt);
  }
}

}  // namespace
}  // namespace tilejit
