#include "verify/copy_check.hpp"

#include <fmt/format.h>

#include "codegen/base/views.hpp"
#include "verify/data.hpp"
#include "verify/kernels/compare.cuh"
#include "verify/numbers.hpp"

namespace tilejit::verify {
namespace {

Strided strided(const Tensor& tensor) {
  Strided view = {static_cast<const unsigned char*>(tensor.data()), {}, {}};
  for (int i = 0; i < kMaxRank; ++i) {
    view.extents[i] = extent_at(tensor, i);
    view.byte_strides[i] = stride_at(tensor, i) * size_of(tensor.dtype());
  }
  return view;
}

int64_t count_differences(const CopyArgs& args) {
  static const Kernel compare("compare.cuh", "count_differences");
  const Buffer count(sizeof(int64_t));
  count.set(0);
  compare({.blocks = 2048}, strided(args.src), strided(args.dst), element_count(args.dst),
          size_of(args.dst.dtype()), count.data());
  return count.download<int64_t>()[0];
}

int64_t count_wrong_conversions(const CopyArgs& args, const Buffer& from, const Buffer& to) {
  const auto sources = from.download<std::byte>();
  const auto results = to.download<std::byte>();
  const Strided src = strided(args.src);
  const Strided dst = strided(args.dst);
  int64_t wrong = 0;
  for (int64_t i = element_count(args.dst) - 1; i >= 0; --i) {
    int64_t source = static_cast<std::byte*>(args.src.data()) - from.data();
    int64_t result = static_cast<std::byte*>(args.dst.data()) - to.data();
    for (int64_t d = 0, rest = i; rest > 0; rest /= dst.extents[d++]) {
      source += rest % dst.extents[d] * src.byte_strides[d];
      result += rest % dst.extents[d] * dst.byte_strides[d];
    }
    if (!is_conversion(&sources[source], args.src.dtype(), &results[result], args.dst.dtype()))
      ++wrong;
  }
  return wrong;
}

}  // namespace

void fill_random_bits(const Buffer& buffer, DType dtype) {
  fill(Tensor(buffer.data(), dtype == DType::boolean ? dtype : DType::u8,
              {static_cast<int64_t>(buffer.size())}),
       Uniform{1});
}

std::optional<std::string> check_copy(const CopyArgs& args, const Buffer& from, const Buffer& to) {
  const int64_t wrong = args.src.dtype() == args.dst.dtype()
                            ? count_differences(args)
                            : count_wrong_conversions(args, from, to);
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} elements are wrong", wrong, element_count(args.dst));
}

}  // namespace tilejit::verify
