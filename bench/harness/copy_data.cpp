#include "bench/harness/copy_data.hpp"

#include "bench/harness/kernels/compare.cuh"
#include "bench/harness/numbers.hpp"
#include "codegen/arithmetic.hpp"
#include "codegen/views.hpp"

namespace tilejit::harness {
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
  static const Kernel fill("bytes.cuh", "fill_bytes");
  fill({.blocks = 1024}, buffer.data(), buffer.size(), dtype == DType::boolean ? 1 : 0xff);
}

std::optional<std::string> check_copy(const CopyArgs& args, const Buffer& from, const Buffer& to) {
  const int64_t wrong = args.src.dtype() == args.dst.dtype()
                            ? count_differences(args)
                            : count_wrong_conversions(args, from, to);
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} elements are wrong", wrong, element_count(args.dst));
}

CopyData::CopyData(const Copy& problem, std::vector<int64_t> shape, std::vector<int64_t> order)
    : dtype_(problem.dtype),
      out_dtype_(problem.out_dtype.value_or(dtype_)),
      shape_(std::move(shape)),
      order_(std::move(order)),
      copies_(copies_to_rotate(checked_product(shape_) * size_of(dtype_))),
      from_(copies_ * checked_product(shape_) * size_of(dtype_)),
      to_(copies_ * checked_product(shape_) * size_of(out_dtype_)) {
  fill_random_bits(from_, dtype_);
}

CopyArgs CopyData::args(int copy) const {
  Tensor src(from_.data() + from_.size() / copies_ * copy, dtype_, shape_);
  if (!order_.empty()) src = src.permuted(order_);
  return {src, Tensor(to_.data() + to_.size() / copies_ * copy, out_dtype_, src.extents())};
}

std::optional<std::string> CopyData::check(const Call& call) const {
  to_.set(0xa5);
  call(args(0));
  return check_copy(args(0), from_, to_);
}

double CopyData::microseconds(const Call& call) const {
  return rotating_microseconds(copies_, [&](int copy) { call(args(copy)); });
}

}  // namespace tilejit::harness
