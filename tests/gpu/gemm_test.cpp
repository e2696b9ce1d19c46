#include "tests/gpu/gemm_test.hpp"

#include <iterator>
#include <map>
#include <sstream>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "codegen/base/views.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/parallel.hpp"

namespace tilejit::gemm {
namespace {

/// One width for each family and height, and another for the next `turn`.
Catalog sample_of(const Catalog& kernels, size_t turn) {
  std::map<std::pair<std::string_view, int>, Catalog> by_height;
  for (const auto& kernel : kernels) {
    by_height[{kernel->tile().family, kernel->tile().m}].push_back(kernel);
  }
  Catalog sample;
  sample.reserve(by_height.size());
  for (const auto& [height, widths] : by_height) {
    sample.push_back(widths[widths.size() - 1 - (3 * turn + 2 * sample.size()) % widths.size()]);
  }
  return sample;
}

/// The case with each size less than the tile's.
Case within(const Tile& tile, Case stated) {
  // Packed weights need whole groups, and their K decides which tiles there are.
  stated.words += fmt::format(" n={}", tile.n - 5);
  if (gemm_of(stated.words).b_format.empty()) stated.words += fmt::format(" k={}", tile.k / 2 + 3);
  stated.m = tile.m - 3;
  stated.routing.clear();
  return stated;
}

}  // namespace

Gemm gemm_of(const std::string& words) {
  std::map<std::string, std::string> by_key = {{"m", "m=1"}, {"dtype", "dtype=bf16"}};
  std::istringstream stream(words);
  for (std::string word; stream >> word;) by_key[word.substr(0, word.find('='))] = word;
  std::vector<std::string> all = {"gemm"};
  for (const auto& [key, word] : by_key) all.push_back(word);
  return read_statement<Gemm>(Json::parse(Problem::from_words(all).json())).problem;
}

void set_bytes(const Tensor& matrix, int64_t row, int64_t column, int64_t count,
               unsigned char byte) {
  const int size = size_of(matrix.dtype());
  const int64_t rows = extent_at(matrix, 1);
  const int64_t first = row / rows * stride_at(matrix, 2) + row % rows * stride_at(matrix, 1) +
                        column * stride_at(matrix, 0);
  Gpu::get().cuda.set_bytes(reinterpret_cast<CUdeviceptr>(matrix.data()) + first * size, byte,
                            count * size, Gpu::get().stream);
}

CaseData::CaseData(const Case& stated)
    : GemmData(gemm_of(stated.words), stated.m, stated.arrangement), stated_(stated) {
  if (stated.routing.empty()) return;
  route(stated.routing);
  const GemmArgs all = args();
  const std::vector<int> groups = verify::groups_of_rows(problem(), all);
  const int64_t scales = all.a_scales.rank() < 2 ? 0 : extent_at(all.a_scales, 0);
  for (int64_t row = 0; row < std::ssize(groups); ++row) {
    if (groups[row] != -1) continue;
    set_bytes(all.a, row, 0, problem().k, 0xff);
    for (int64_t i = 0; i < scales; ++i) set_bytes(all.a_scales, row, i, 1, 0xff);
  }
}

std::string CaseData::describe(const std::string& kernel) const {
  constexpr std::array kFits = {"packed", "bare", "padded", "awkward"};
  constexpr std::array kGatings = {"concatenated", "separate", "interleaved"};
  const verify::Arrangement& how = stated_.arrangement;
  return fmt::format(
      "m={} batch={} {}; {}; {}, a offset by {}, {}-major scales, {}{}; SM budget {}; routing "
      "{:.80}: ",
      m(), how.batch, stated_.words, kernel, kFits.at(static_cast<size_t>(how.fit)), how.a_offset,
      how.scales == Major::row ? "row" : "column", kGatings.at(static_cast<size_t>(how.gating)),
      how.is_in_place ? ", in place" : "", stated_.options.sm_budget,
      fmt::format("{}", stated_.routing));
}

testing::AssertionResult CaseData::is_right_after(const GemmCall& call,
                                                  const std::string& kernel) const {
  std::optional<std::string> wrong;
  try {
    wrong = check(call);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::driver_failed) {
      // After a kernel's fault, nothing else can run in this process.
      throw std::runtime_error(describe(kernel) + error.what());
    }
    wrong = error.what();
  }
  if (!wrong && !outputs().front().guards_are_intact()) wrong = "it wrote outside out";
  if (!wrong && outputs().size() > 1 && !outputs().back().guards_are_intact()) {
    wrong = "it wrote outside out_scales";
  }
  return wrong ? testing::AssertionFailure() << describe(kernel) << *wrong
               : testing::AssertionSuccess();
}

CaseData::Bits CaseData::bits() const {
  Bits all;
  for (const Matrix& output : outputs()) all.push_back(output.bits());
  return all;
}

testing::AssertionResult CaseData::starts_like(const Bits& expected,
                                               const std::string& kernel) const {
  const Bits got = bits();
  for (size_t i = 0; i < got.size(); ++i) {
    const auto [ours, theirs] = std::ranges::mismatch(got[i], expected[i]);
    if (ours == got[i].end() || theirs == expected[i].end()) continue;
    const auto [row, column] = std::div(ours - got[i].begin(), extent_at(outputs()[i].tensor(), 0));
    return testing::AssertionFailure()
           << describe(kernel)
           << fmt::format("[{}, {}] of {} has the bits {:#x}, but had {:#x} at first", row, column,
                          i == 0 ? "out" : "out_scales", *ours, *theirs);
  }
  return testing::AssertionSuccess();
}

GemmCall GemmTest::pinned(const Gemm& problem, const Tile& tile, Cluster cluster,
                          const LaunchOptions& options) const {
  return [=, this](const GemmArgs& args) {
    Dispatcher(
        engine_,
        make_pinned_op(problem, kernel_of(tile, variant_of(problem), Gpu::get().target), cluster))
        .run(operands_of(args), stream(), options);
  };
}

std::vector<Case> GemmCasesTest::runnable(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& stated) {
    return size_of(gemm_of(stated.words).dtype) == 1 && !Gpu::get().target.has_fp8();
  });
  return cases;
}

void GemmCasesTest::warm_cases(const std::vector<Case>& cases) const {
  std::vector<Problem> problems;
  problems.reserve(cases.size());
  for (const Case& stated : runnable(cases))
    problems.emplace_back(gemm_of(stated.words), Range{stated.m, stated.m});
  warm(problems);
}

GemmCall GemmCasesTest::planned(const CaseData& data) const {
  const bool has_no_room = data.stated().arrangement.a_offset > 0 && !data.problem().split_k &&
                           !needs_aligned_inputs(variant_of(data.problem()));
  return [plan = runtime_.plan(data.problem()), options = data.stated().options,
          has_no_room](GemmArgs args) {
    if (has_no_room) args.workspace = Tensor(nullptr, DType::u8, {0});
    plan.run(args, stream(), options);
  };
}

std::string GemmCasesTest::choice_for(const CaseData& data) const {
  const Json choice = Json::parse(runtime_.explain(Problem(data.problem(), {data.m(), data.m()})));
  return fmt::format("selected; for a plain call {} {}", choice.value("tile", ""),
                     choice.value("cluster", ""));
}

void GemmCasesTest::check_each(const std::vector<Case>& cases) const {
  warm_cases(cases);
  for (const Case& stated : runnable(cases)) EXPECT_TRUE(is_right(CaseData(stated)));
}

void GemmCasesTest::check_alike(const std::vector<std::vector<Case>>& lists) const {
  std::vector<Case> all;
  for (const auto& cases : lists) all.insert(all.end(), cases.begin(), cases.end());
  warm_cases(all);
  for (const auto& cases : lists) {
    CaseData::Bits first_bits;
    for (const Case& stated : runnable(cases)) {
      const CaseData data(stated);
      const testing::AssertionResult verdict = is_right(data);
      EXPECT_TRUE(verdict);
      if (!verdict) continue;
      if (first_bits.empty()) first_bits = data.bits();
      EXPECT_TRUE(data.starts_like(first_bits, choice_for(data)));
    }
  }
}

void GemmCasesTest::check_tiles(Tiles tiles, const std::vector<Case>& wanted) const {
  const std::vector<Case> cases = runnable(wanted);
  if (cases.empty()) GTEST_SKIP() << "no FP8";
  std::vector<Catalog> kernels;
  std::vector<KernelSource> sources;
  for (const Case& stated : cases) {
    const Variant variant = variant_of(gemm_of(stated.words));
    const Catalog& all = catalog(variant, Gpu::get().target);
    kernels.push_back(tiles == Tiles::all ? all : sample_of(all, kernels.size()));
    ASSERT_FALSE(all.empty()) << stated.words;
    for (const auto& kernel : kernels.back()) sources.push_back(kernel->emit(variant.formula));
  }
  parallel_for(sources.size(), [&](size_t i) { engine_->fetch(sources[i], Gpu::get().target); });
  for (size_t i = 0; i < cases.size(); ++i) check_kernels(cases[i], kernels[i]);
}

void GemmCasesTest::check_kernels(const Case& stated, const Catalog& kernels) const {
  Case budgeted = stated;
  budgeted.options = {.sm_budget = 8, .constant_weights = true};
  const CaseData ragged(budgeted);
  CaseData::Bits first_bits;
  for (const auto& kernel : kernels) {
    const CaseData partial(within(kernel->tile(), stated));
    for (const Cluster cluster : kClusters) {
      if (!kernel->allows(cluster)) continue;
      const std::string name = fmt::format("{} {}", name_of(kernel->tile()), name_of(cluster));
      const auto is_right_on = [&](const CaseData& data) {
        return data.is_right_after(
            pinned(data.problem(), kernel->tile(), cluster, data.stated().options), name);
      };
      EXPECT_TRUE(is_right_on(partial));
      const testing::AssertionResult verdict = is_right_on(ragged);
      EXPECT_TRUE(verdict);
      if (!verdict) continue;
      if (first_bits.empty()) first_bits = ragged.bits();
      EXPECT_TRUE(ragged.starts_like(first_bits, name));
    }
  }
}

testing::AssertionResult GemmCasesTest::waits_for(const Tensor& operand,
                                                  const CaseData& data) const {
  static const verify::Kernel copy_late("probes.cuh", "copy_late");
  // This computes the reference and loads the kernel, so that the next call follows at once.
  if (const testing::AssertionResult verdict = is_right(data); !verdict) return verdict;
  const Buffer saved(element_count(operand) * size_of(operand.dtype()));
  Buffer::copy(saved.data(), operand.data(), saved.size());
  const GemmCall call = planned(data);
  return data.is_right_after(
      [&](const GemmArgs& args) {
        set_bytes(operand, 0, 0, element_count(operand), 0xff);
        copy_late({}, saved.data(), operand.data(), static_cast<int64_t>(saved.size() / 4));
        call(args);
      },
      choice_for(data) + ", with a late operand");
}

}  // namespace tilejit::gemm
