// PCRE2 reads the syntax of Python's regexes, including lookaheads, and a match can be stopped
// after a number of steps. A match by std::regex or llvm::Regex cannot.

#include "models/pattern.hpp"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

// The limits on one match, which stop runaway backtracking long before the budget would.
constexpr uint32_t kMostBacktracks = 1 << 18;
constexpr uint32_t kMostHeapKibibytes = 256;

/// This also bounds the number of patterns, and so the memory that they keep.
constexpr int64_t kCompileCost = 1 << 16;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> own(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

[[noreturn]] void refuse_unreadable(std::string_view description, std::string_view kind,
                                    int error) {
  std::array<char, 256> reason{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(reason.data()), reason.size());
  refuse("{}, which cannot be read as a {}: {}", description, kind, reason.data());
}

[[noreturn]] void refuse_slow(std::string_view description) {
  refuse("{}, which takes too many steps to match; use simpler or fewer patterns, or list names",
         description);
}

}  // namespace

struct Pattern::Compiled {
  std::string description;
  MatchBudget& budget;
  Owned<pcre2_code> code;
  int64_t step_cost = 1;
  Owned<pcre2_match_context> context =
      own(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  Owned<pcre2_match_data> data = own(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);

  /// PCRE2 calls this before each item of the pattern that it tries.
  static int count_step(pcre2_callout_block* /*where*/, void* self) {
    const auto& compiled = *static_cast<Compiled*>(self);
    return compiled.budget.spend(compiled.step_cost) ? 0 : PCRE2_ERROR_CALLOUT;
  }
};

Pattern::Pattern(std::string_view regex, uint32_t options, std::string description,
                 MatchBudget& budget) {
  int error = 0;
  size_t offset = 0;
  Owned<pcre2_code> code(pcre2_compile(bytes_of(regex), regex.size(), options | PCRE2_AUTO_CALLOUT,
                                       &error, &offset, nullptr),
                         pcre2_code_free);
  if (!code) refuse_unreadable(description, "regex", error);

  // A step may copy a frame, which grows with the number of groups.
  size_t frame_bytes = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_FRAMESIZE, &frame_bytes);
  compiled_ = std::make_shared<Compiled>(Compiled{std::move(description), budget, std::move(code),
                                                  1 + static_cast<int64_t>(frame_bytes / 256)});
  pcre2_match_context* context = compiled_->context.get();
  pcre2_set_match_limit(context, kMostBacktracks);
  pcre2_set_heap_limit(context, kMostHeapKibibytes);
  pcre2_set_callout(context, Compiled::count_step, compiled_.get());
  if (!budget.spend(kCompileCost)) refuse_slow(compiled_->description);
}

Pattern Pattern::regex(std::string_view text, std::string description, MatchBudget& budget) {
  return {text, PCRE2_ANCHORED, std::move(description), budget};
}

Pattern Pattern::glob(std::string_view text, std::string description, MatchBudget& budget) {
  PCRE2_UCHAR* regex = nullptr;
  size_t length = 0;
  const int error = pcre2_pattern_convert(
      bytes_of(text), text.size(), PCRE2_CONVERT_GLOB_NO_WILD_SEPARATOR, &regex, &length, nullptr);
  const Owned<PCRE2_UCHAR> owner(regex, pcre2_converted_pattern_free);
  if (error != 0) refuse_unreadable(description, "glob", error);
  return {{reinterpret_cast<const char*>(regex), length}, 0, std::move(description), budget};
}

bool Pattern::matches(std::string_view name) const {
  const int result = pcre2_match(compiled_->code.get(), bytes_of(name), name.size(), 0, 0,
                                 compiled_->data.get(), compiled_->context.get());
  // PCRE2 rejects many names without trying any item, so the call itself has a cost.
  constexpr int64_t kCallCost = 4;
  if (result < PCRE2_ERROR_NOMATCH || !compiled_->budget.spend(kCallCost))
    refuse_slow(compiled_->description);
  return result >= 0;
}

}  // namespace tilejit::model
