// Feeds the parsers damaged copies of good input, under ASan and UBSan. They may answer or throw
// `Error`; any other exception, or any report of a sanitizer, fails.

#include <array>
#include <functional>

#include <gtest/gtest.h>

#include "codegen/base/fields.hpp"
#include "codegen/layout/access.hpp"
#include "codegen/layout/spec_json.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "tests/seeded.hpp"
#include "tests/vectors.hpp"
#include "tilejit/error.hpp"
#include "tilejit/problem.hpp"

namespace tilejit {
namespace {

using Texts = std::vector<std::string>;

class Fuzz : public testing::Test {
 protected:
  /// Hands `use` each seed, which it must accept, and then damaged ones.
  void fuzz(const Texts& seeds, int rounds, const std::function<void(const std::string&)>& use) {
    for (const std::string& seed : seeds) ASSERT_NO_THROW(use(seed)) << seed;
    int accepted = 0;
    for (int round = 0; round < rounds; ++round) {
      std::string text = any_of(seeds);
      for (int64_t edits = random_.size(4); edits > 0; --edits) damage(text, seeds);
      try {
        use(text);
        ++accepted;
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::invalid_argument) << text;
      } catch (const std::exception& error) {
        FAIL() << error.what() << " from " << testing::PrintToString(text);
      }
    }
    // Damage that always or never gets through would test little.
    EXPECT_GT(accepted, rounds / 50);
    EXPECT_LT(accepted, rounds - rounds / 50);
  }

  /// For a step that may refuse what has parsed, without ending the round.
  static void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    }
  }

  const std::string& any_of(const Texts& texts) { return texts[below(texts.size())]; }

 private:
  size_t below(size_t count) { return random_.between(0, static_cast<int64_t>(count) - 1); }

  /// Most edits keep the syntax whole, so that the checks behind the parser are reached.
  void damage(std::string& text, const Texts& seeds) {
    const size_t at = below(text.size() + 1);
    switch (random_.between(0, 11)) {
      case 0:
        text.erase(at, random_.size(16));
        break;
      case 1:
        text.insert(at, 1, static_cast<char>(below(256)));
        break;
      case 2:
        text.insert(at, random_.size(100), random_.pick({'(', ')', '[', '{', ',', '9', '"'}));
        break;
      case 3: {
        const std::string& other = any_of(seeds);
        const size_t from = below(other.size());
        text.insert(at, other, from, random_.size(40));
        break;
      }
      case 4:
      case 5:
        replace_value(text, at);
        break;
      default:
        replace_number(text, at);
    }
  }

  void replace_number(std::string& text, size_t from) {
    constexpr const char* kDigits = "0123456789";
    const size_t first = text.find_first_of(kDigits, from);
    if (first == std::string::npos) return;
    const uint64_t power = uint64_t{1} << random_.between(0, 63);
    const auto number =
        random_.pick<uint64_t>({below(9), below(9), power, power - 1, 8 * below(40)});
    text.replace(first, text.find_first_not_of(kDigits, first) - first,
                 (below(10) == 0 ? "-" : "") + std::to_string(number));
  }

  /// Puts another type in place of the next number, string or list.
  void replace_value(std::string& text, size_t from) {
    const size_t before = text.find_first_of(":[(,", from);
    if (before == std::string::npos) return;
    size_t end = before + 1;
    for (int depth = 0; end < text.size(); ++end) {
      if (std::string_view("([{").find(text[end]) != std::string::npos) ++depth;
      if (std::string_view(")]}").find(text[end]) != std::string::npos) --depth;
      if (depth < 0 || (depth == 0 && text[end] == ',')) break;
    }
    text.replace(before + 1, end - before - 1,
                 random_.pick({"null", "true", "[]", "{}", "[[]]", "[null]", "(2,2)", "1e300",
                               "0.5", "4", R"("")", R"("a")", R"("[1")", R"("{}")", R"("\u0000")",
                               R"("i128")", "[1,1,1,1,1,1,1,1,1]", "[64,64]"}));
  }

  Seeded random_{1};
};

TEST_F(Fuzz, LayoutsAndTheirAlgebra) {
  Texts plain;
  for (const Json& row : read_vectors("layout_vectors.jsonl")) {
    if (row["op"] == "composition") plain.push_back(row["args"][plain.size() % 2]);
  }
  Texts seeds = plain;
  for (int i = 0; i < 8; ++i) {
    seeds.insert(seeds.end(), {"Sw<3,3,3> o _0 o (_8,(_64,_2)):(_64,(_1,_512))", "(4, (2, 3),)",
                               "Sw<2,4,3> o smem_ptr[16b](unset) o (8,32):(32,1)"});
  }
  fuzz(seeds, 3000, [&](const std::string& text) {
    attempt([&] { parse_layout(any_of(plain))(parse_int_tuple(text)); });
    const SwizzledLayout parsed = parse_swizzled_layout(text);
    EXPECT_EQ(parse_swizzled_layout(to_string(parsed)), parsed);
    const Layout& layout = parsed.layout;
    EXPECT_EQ(coalesce(layout)(layout.size() - 1), layout.cosize() - 1);
    const Layout other = parse_layout(any_of(plain));
    attempt([&] { complement(layout, other.cosize()); });
    attempt([&] { right_inverse(layout); });
    attempt([&] { left_inverse(layout); });
    for (const auto operation : {composition, logical_divide, logical_product}) {
      attempt([&] { operation(layout, other); });
      attempt([&] { operation(other, layout); });
    }
    attempt([&] {
      const SharedTile tile(DType::bf16, parsed);
      EXPECT_LT(tile.byte_offset(tile.extents() - MatrixCoord(1, 1)), tile.bytes());
      runs_of(tile);
      wgmma_descriptor(tile);
    });
  });
}

TEST_F(Fuzz, DistributionsAndSlices) {
  Texts seeds;
  for (const Json& row : read_vectors("slice_vectors.jsonl")) {
    if (row["legal"] == false || seeds.size() > 100) continue;
    seeds.push_back(to_text(Json::array({row["encoding"], row["begin"], row["end"]})));
    seeds.emplace_back(std::array{
        R"([{"wgmma_accumulator":64,"warpgroups":2,"slabs":1},[0,32],[-1,48]])",
        R"([{"mma":"a","warps":[2,2],"repeats":[4,1]},[0,0],[64,-1]])",
        R"([{"coalesced":[2,32,64],"threads":128,"vector":8},[1,0,0],[2,-1,-1]])"}[seeds.size() %
                                                                                   3]);
  }
  fuzz(seeds, 3000, [](const std::string& text) {
    Json call = parse_json(text);
    if (!call.is_array()) return;
    const Distribution whole = read_distribution(call[0]);
    EXPECT_EQ(read_distribution(to_json(whole)), whole);
    const Json bounds = {{"begin", Json(call[1])}, {"end", Json(call[2])}};
    const Fields fields(bounds, "slice", {"begin", "end"});
    const Slice slice = whole.slice(fields.coord("begin"), fields.coord("end"));
    whole.coordinate(whole.threads() - 1, slice.slots.back());
    runs_of(index_map(whole, slice));
  });
}

TEST_F(Fuzz, TensorMaps) {
  Texts seeds;
  for (const Json& row : read_vectors("tensor_map_verdicts.jsonl")) {
    if (row["accepted"] == true && seeds.size() < 200) seeds.push_back(to_text(row));
  }
  fuzz(seeds, 3000, [](const std::string& text) {
    EXPECT_NE(why_refused(read_tensor_map(parse_json(text))), "");
  });
}

/// What is accepted must also read back from its own fixed spelling.
void read_problem(const std::string& text) {
  const std::string json = Problem::from_json(text).json();
  EXPECT_NO_THROW(EXPECT_EQ(Problem::from_json(json).json(), json)) << text;
}

TEST_F(Fuzz, CopyAndGemmProblems) {
  fuzz(
      {R"({"op":"copy","dtype":"bf16","out_dtype":"f32","shape":[2,64,8,128],"permute":[0,2,1,3]})",
       R"({"op":"copy","dtype":"u8","shape":"4096,4096","permute":"1,0"})",
       R"({"op":"copy","dtype":"f64","shape":[1000]})",
       R"({"op":"gemm","m":"1..8192","n":4096,"k":4096,"dtype":"bf16"})"},
      3000, read_problem);
}

TEST_F(Fuzz, EpiloguesGroupsAndTheOtherOps) {
  fuzz({R"x({"op":"gemm","m":16,"n":64,"k":128,"dtype":"e4m3","scaling":"block","out_dtype":"e4m3",
            "grouping":"sorted","groups":8,"epilogue":"silu(gate * 1.5e-1) * clamp(up, -7, 7)"})x",
        R"x({"op":"gemm","m":"1..64","n":8,"k":4096,"dtype":"f16","split_k":true,
            "epilogue":"gelu(acc * s + r) / max(c, 2) - x",
            "operands":"s:scalar,r:row:f32,c:column,x:matrix"})x",
        R"x({"op":"moe","tokens":"1..64","hidden":256,"intermediate":128,"experts":8,"top_k":2,
            "dtype":"bf16","weight_dtype":"e4m3","activation":"relu(gate) * up"})x",
        R"x({"op":"moe","tokens":4,"hidden":256,"intermediate":96,"experts":8,"top_k":2,
            "dtype":"f16","activation":"relu(up) * up","weight_format":"mxfp4","has_biases":true})x",
        R"({"op":"scan","dtype":"i32","out_dtype":"i64","split":1024,"shape":[4,4096]})",
        R"({"op":"sort","dtype":"u32","value_dtype":"i64","max_key":255,"length":1000})",
        R"({"op":"fill","dtype":"bf16","pattern":"normal","length":1000})",
        R"({"op":"quantize","dtype":"f16","scaling":"row","shape":[16,512]})"},
       3000, read_problem);
}

TEST_F(Fuzz, CustomProblems) {
  fuzz({R"({"op":"custom","name":"k","body":";","threads":128,"tiles":{
            "A":{"shared":[64,64],"dtype":"bf16","copies":2},
            "B":{"shared":[128,64],"dtype":"bf16","major":"column"},"C":{"wgmma":["A","B"]},
            "S":{"slice":"C","begin":[0,32],"end":[-1,64]}},
            "parameters":[{"name":"a","kind":"tma_load","tile":"A"}]})",
        R"x({"op":"custom","name":"k","body":";","tiles":{
            "R":{"coalesced":[32,64],"vector":8},
            "T":{"shared":"Sw<3,3,3> o (32,64):(64,1)","dtype":"f16"}},
            "parameters":[{"name":"t","kind":"tma_store","tile":"T"},
                          {"name":"x","kind":"matrix","dtype":"f16"}]})x",
        R"({"op":"custom","name":"k","source":";","shared_bytes":1024,"overlap":true,
            "constants":{"n":4,"eps":0.5},"include_dirs":["a"],
            "tiles":{"D":{"r":[2],"h":[[4,8]],"p":[[[0,0],[1,1]]],"y":[[1,0]]}},
            "parameters":[{"name":"m","kind":"tensor_map","dtype":"f32","box":[8,32],"swizzle":128},
                          {"name":"s","kind":"scalar","dtype":"i32"}]})"},
       3000, read_problem);
}

}  // namespace
}  // namespace tilejit
