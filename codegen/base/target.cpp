#include "codegen/base/target.hpp"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

struct Card {
  std::string_view name;
  Target target;
};

// An architecture's name stands for its first card here. The figures are NVIDIA's, but for the rate
// of mma.sync on Hopper and data-centre Blackwell, which is not published and is an estimate.
constexpr std::array kCards = {
    Card{"h100", kDefaultTarget},
    Card{"h200", {90, 132, {1980, 4800, 50, 2816}}},
    Card{"h100-pcie", {90, 114, {1755, 2000, 50, 2816}}},
    Card{"h20", {90, 78, {1980, 4000, 60, 1024}}},
    Card{"a100", {80, 108, {1410, 2039, 40, 2048}}},
    Card{"a40", {86, 84, {1740, 696, 6, 1024}}},
    Card{"a10", {86, 72, {1695, 600, 6, 1024}}},
    Card{"rtx3090", {86, 82, {1695, 936, 6, 512}}},
    Card{"l40s", {89, 142, {2520, 864, 96, 1024}}},
    Card{"l4", {89, 58, {2040, 300, 48, 1024}}},
    Card{"rtx4090", {89, 128, {2520, 1008, 72, 512}}},
    Card{"b200", {100, 148, {1965, 8000, 126, 2048}}},
    Card{"b300", {103, 148, {2032, 8000, 126, 2048}}},
    Card{"rtx5090", {120, 170, {2407, 1792, 96, 512}}},
    Card{"gb10", {121, 48, {2418, 273, 24, 1024}}},
};

constexpr int kMostSms = 4096;

Target find_target(llvm::StringRef name, std::string_view whole) {
  int sm = 0;
  llvm::StringRef number = name == "sm_90a" ? "sm_90" : name;
  const bool is_architecture = number.consume_front("sm_") && !number.getAsInteger(10, sm);
  std::string cards;
  for (const Card& card : kCards) {
    if (is_architecture ? card.target.sm == sm : card.name == name.str()) return card.target;
    cards += fmt::format("{}, ", card.name);
  }
  if (is_architecture && sm >= kOldestSm)
    return {sm, kDefaultTarget.sm_count, kDefaultTarget.rates};
  refuse("target {} is unknown; name one of {}or an architecture from sm_{} up, such as sm_90a",
         quote(whole), cards, kOldestSm);
}

/// "NVIDIA H100 PCIe" becomes "nvidiah100pcie".
std::string letters_and_digits(std::string_view name) {
  std::string plain = llvm::StringRef(name.data(), name.size()).lower();
  std::erase_if(plain, [](char c) { return !llvm::isAlnum(c); });
  return plain;
}

}  // namespace

Rates Target::rates_of_architecture() const {
  const auto* first = std::ranges::find(kCards, stand_in_sm != 0 ? stand_in_sm : sm,
                                        [](const Card& card) { return card.target.sm; });
  return first == kCards.end() ? kDefaultTarget.rates : first->target.rates;
}

Target identify_target(int sm, int sm_count, std::string_view driver_name) {
  Target target = {sm, sm_count};
  const std::string name = letters_and_digits(driver_name);
  for (const Card& card : kCards) {
    if (card.target.sm_count == sm_count &&
        name.find(letters_and_digits(card.name)) != std::string::npos)
      return {sm, sm_count, card.target.rates};
  }
  target.rates = target.rates_of_architecture();
  return target;
}

Target standing_in_for(std::string_view name, const Target& present) {
  const Target card = parse_target(name);
  // The kernels of later cards have no instruction that Hopper lacks, but wgmma is Hopper's alone.
  const bool has_instructions = present.is_hopper() || (card.sm <= present.sm && !card.is_hopper());
  if (!has_instructions || card.shared_bytes() > present.shared_bytes())
    refuse("a GPU of {} cannot stand in for one of {}", present.architecture(),
           card.architecture());
  return {card.sm, present.sm_count, present.rates, card.sm == present.sm ? 0 : present.sm};
}

int Target::shared_bytes() const {
  if (reported_shared_bytes > 0) return reported_shared_bytes;
  if (sm >= 90 && sm < 120) return 227 * 1024;
  return sm == 80 || sm == 87 ? 163 * 1024 : 99 * 1024;
}

std::string Target::name() const { return fmt::format("{}:{}", architecture(), sm_count); }

std::string Target::architecture() const {
  return fmt::format("sm_{}{}", sm, is_hopper() ? "a" : "");
}

Target parse_target(std::string_view name) {
  const std::string lower = llvm::StringRef(name.data(), name.size()).lower();
  const auto [card, sms] = llvm::StringRef(lower).split(':');
  Target target = find_target(card, name);
  if (card.size() < lower.size() && (sms.getAsInteger(10, target.sm_count) || target.sm_count < 1 ||
                                     target.sm_count > kMostSms)) {
    refuse("target {}: the number of SMs after the colon must be 1 to {}", quote(name), kMostSms);
  }
  return target;
}

}  // namespace tilejit
