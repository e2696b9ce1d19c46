#include "codegen/ops/custom/reduction.hpp"

#include <bit>

#include <llvm/ADT/STLExtras.h>

#include "codegen/emit/tiles.hpp"
#include "codegen/layout/modes.hpp"

namespace tilejit::custom {
namespace {

/// One digit of a thread's or a slot's number, and what lies between numbers that differ in it.
struct Digit {
  enum class Role { copies, terms, results };

  int64_t extent;
  Role role;
};

using Digits = llvm::SmallVector<Digit, 16>;

/// Appends these factors' digits, fastest first.
void append_digits(Digits& digits, const Encoding& encoding, llvm::ArrayRef<Factor> factors,
                   Per per) {
  for (const auto [major, minor] : llvm::reverse(factors)) {
    const Per along = major == std::ssize(encoding.h) ? Per::column : Per::row;
    const Digit digit = major == 0
                            ? Digit{encoding.r[minor], Digit::Role::copies}
                            : Digit{encoding.h[major - 1][minor],
                                    along == per ? Digit::Role::results : Digit::Role::terms};
    if (digit.extent > 1) digits.push_back(digit);
  }
}

/// The layout from a number to the smaller one that its digits of this role make.
Layout digits_of_role(const Digits& digits, Digit::Role role) {
  Modes modes;
  int64_t stride = 1;
  for (const Digit& digit : digits) {
    modes.push_back({digit.extent, digit.role == role ? stride : 0});
    if (digit.role == role) stride *= digit.extent;
  }
  return layout_of(modes);
}

}  // namespace

Reduction reduction_of(const Distribution& distribution, Per per) {
  using Role = Digit::Role;
  const Encoding& encoding = distribution.encoding();
  Digits slot;
  append_digits(slot, encoding, encoding.y, per);
  Digits thread;
  for (const auto& id : llvm::reverse(encoding.p)) append_digits(thread, encoding, id, per);

  // A shuffle pairs lanes that differ in one bit. It serves for each factor of 2 of a digit that
  // is such a bit, after which the two lanes hold copies.
  int lanes = 0;
  Digits shuffled;
  uint64_t stride = 1;
  for (auto [extent, role] : thread) {
    for (; role == Role::terms && extent % 2 == 0 && std::has_single_bit(stride) && stride < 32;
         extent /= 2, stride *= 2) {
      lanes |= static_cast<int>(stride);
      shuffled.push_back({2, Role::copies});
    }
    if (extent > 1) shuffled.push_back({extent, role});
    stride *= extent;
  }
  return {digits_of_role(slot, Role::results),
          digits_of_role(slot, Role::terms),
          lanes,
          digits_of_role(shuffled, Role::copies),
          digits_of_role(shuffled, Role::results),
          digits_of_role(shuffled, Role::terms)};
}

void emit_reductions(SourceWriter& out, const std::string& spec, const Distribution& distribution,
                     int threads) {
  for (const auto& [per, name] :
       {std::pair{Per::tile, "tile"}, {Per::row, "row"}, {Per::column, "column"}}) {
    const Reduction steps = reduction_of(distribution, per);
    const int64_t groups = steps.group.cosize();
    const bool shuffles_suffice =
        groups << std::popcount(static_cast<unsigned>(steps.lanes)) == threads;
    out.line("template <>\nstruct tilejit_reduce::Steps<{}, tilejit_reduce::Per::{}> {{", spec,
             name);
    out.line("  static constexpr int results = {}, lanes = {}, groups = {}, parts = {};",
             steps.result.cosize(), steps.lanes, groups, steps.part.cosize());
    out.line("  static constexpr bool shuffles_suffice = {};", shuffles_suffice);
    for (const auto& [function, layout, of] : {std::tuple{"result", steps.result, "slot"},
                                               {"term", steps.term, "slot"},
                                               {"copy", steps.copy, "thread"},
                                               {"group", steps.group, "thread"},
                                               {"part", steps.part, "thread"}}) {
      out.line("  static TJ_DEVICE u32 {}(u32 {}) {{ return {}; }}", function, of,
               index_expression(layout, of));
    }
    out.line("}};");
  }
}

}  // namespace tilejit::custom
