// Reads CuTe's notation for tuples, layouts and swizzles.

#include <bit>
#include <utility>

#include <llvm/ADT/StringRef.h>

#include "codegen/base/arithmetic.hpp"
#include "tilejit/layout.hpp"

namespace tilejit {
namespace {

constexpr size_t kMostBytes = 4096;
constexpr int kMostIntegers = 64;
constexpr int kDeepest = 16;

IntTuple packed_strides(const IntTuple& shape, int64_t& stride) {
  if (shape.is_integer()) return std::exchange(stride, checked_multiply(stride, shape.value()));
  std::vector<IntTuple> strides;
  for (const IntTuple& item : shape.items()) strides.push_back(packed_strides(item, stride));
  return IntTuple(std::move(strides));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text.data(), text.size()) {
    if (text.size() > kMostBytes) {
      refuse("{}: {} bytes is over a layout's limit of {}", quote(text), text.size(), kMostBytes);
    }
  }

  IntTuple tuple() {
    int integers = 0;
    return tuple(0, integers);
  }

  Layout layout() {
    const IntTuple shape = tuple();
    int64_t stride = 1;
    return {shape, take(":") ? tuple() : packed_strides(shape, stride)};
  }

  /// CuTe prints "Sw<3,3,3> o _0 o LAYOUT", or "Sw<3,4,3> o smem_ptr[16b](unset) o LAYOUT" for a
  /// swizzle that works on byte addresses.
  SwizzledLayout swizzled_layout() {
    if (!take("Swizzle") && !take("Sw") && !take("S")) return {layout()};
    const int bits = small_integer_after("<");
    int base = small_integer_after(",");
    const int shift = small_integer_after(",");
    expect(">");
    expect("o");
    if (take("smem_ptr")) {
      const int element_bits = small_integer_after("[");
      if (element_bits < 8 || !std::has_single_bit(unsigned(element_bits)))
        reject("8, 16, 32 or 64 bits");
      base -= std::countr_zero(unsigned(element_bits) / 8);
      for (const char* token : {"b", "]", "(", "unset", ")", "o"}) expect(token);
    } else if (take("_0") || take("0")) {
      expect("o");
    }
    return {layout(), Swizzle(bits, base, shift)};
  }

  template <class T>
  T finish(T result) {
    rest_ = rest_.ltrim();
    if (!rest_.empty()) reject("the end");
    return result;
  }

 private:
  IntTuple tuple(int depth, int& integers) {
    if (!take("(")) {
      if (++integers > kMostIntegers) reject(fmt::format("at most {} integers", kMostIntegers));
      return integer();
    }
    if (depth == kDeepest) reject(fmt::format("tuples nested at most {} deep", kDeepest));
    std::vector<IntTuple> items = {tuple(depth + 1, integers)};
    while (!take(")")) {
      if (!take(",")) reject(R"x("," or ")")x");
      if (take(")")) break;  // Python prints "(4,)".
      items.push_back(tuple(depth + 1, integers));
    }
    return IntTuple(std::move(items));
  }

  int64_t integer() {
    take("_");
    int64_t value = 0;
    if (rest_.consumeInteger(10, value)) reject("an integer that fits in 64 bits");
    return value;
  }

  int small_integer_after(llvm::StringRef token) {
    expect(token);
    const int64_t value = integer();
    if (value < 0 || value > 128) reject("a number of bits");
    return static_cast<int>(value);
  }

  bool take(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  void expect(llvm::StringRef token) {
    if (!take(token)) reject(quote(token.str()));
  }

  [[noreturn]] void reject(std::string_view expected) const {
    refuse("{}, column {}: expected {}", quote(text_), text_.size() - rest_.size() + 1, expected);
  }

  std::string_view text_;
  llvm::StringRef rest_;
};

}  // namespace

IntTuple parse_int_tuple(std::string_view text) {
  Parser parser(text);
  return parser.finish(parser.tuple());
}

Layout parse_layout(std::string_view text) {
  const SwizzledLayout parsed = parse_swizzled_layout(text);
  if (parsed.swizzle != Swizzle())
    refuse("{} is swizzled, but a plain layout is needed", quote(text));
  return parsed.layout;
}

SwizzledLayout parse_swizzled_layout(std::string_view text) {
  Parser parser(text);
  return parser.finish(parser.swizzled_layout());
}

}  // namespace tilejit
