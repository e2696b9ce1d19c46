#include "verify/trials.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/scan/specs.hpp"
#include "verify/copy_check.hpp"
#include "verify/data.hpp"
#include "verify/moe_data.hpp"
#include "verify/quantize_check.hpp"

namespace tilejit::verify {
namespace {

/// The host checks this much of a fill, whose every element is made alike.
constexpr int64_t kMostChecked = 1 << 22;

/// As a router's top k do, a token's choices differ from each other if there are enough experts.
/// The experts that are chosen at all are then numbered from 0.
std::vector<int64_t> routing_without_repeats(const Moe& problem, int64_t tokens) {
  std::mt19937_64 random(1);
  std::vector<int64_t> deck(problem.experts);
  std::iota(deck.begin(), deck.end(), 0);
  std::map<int64_t, int64_t> numbers;
  std::vector<int64_t> ids(tokens * problem.top_k);
  for (int64_t slot = 0; slot < std::ssize(ids); ++slot) {
    const size_t drawn = slot % problem.top_k % problem.experts;
    std::swap(deck[drawn], deck[drawn + random() % (deck.size() - drawn)]);
    ids[slot] = numbers.try_emplace(deck[drawn], std::ssize(numbers)).first->second;
  }
  return ids;
}

}  // namespace

Trial<ScanArgs> scan_trial(const Runtime& runtime, const Scan& problem, const Coord& shape,
                           bool is_exclusive) {
  const scan::Types types(problem);
  const int copies = copies_to_rotate(shape.product() * size_of(types.in));
  const Rotation in(types.in, shape, copies);
  const Rotation out(types.out, shape, copies);
  // Reals are kept where neither their sums nor their products leave f16's range.
  const double middle = problem.combine == Scan::Operator::product ? 1 : 0;
  fill(in.all(),
       is_integer(types.in) ? Pattern(Uniform{1}) : Normal{1, middle, middle > 0 ? 0x1p-14 : 1});
  const Buffer workspace(runtime.plan(problem).workspace_bytes({in.at(0), out.at(0)}));
  const auto args = [=](int copy) {
    return ScanArgs{in.at(copy), out.at(copy),
                    is_exclusive ? std::optional<Scalar>(1) : std::nullopt, bytes_of(workspace)};
  };
  return {copies, shape.product() * (size_of(types.in) + size_of(types.out)), args,
          [=](const auto& call) {
            spoil(out.all());
            call(args(0));
            return check_scan(problem, download(in.at(0)), args(0));
          }};
}

Trial<SortArgs> sort_trial(const Runtime& runtime, const Sort& problem, int64_t length) {
  const int64_t bytes =
      length * (size_of(problem.dtype) + (problem.value_dtype ? size_of(*problem.value_dtype) : 0));
  const int copies = copies_to_rotate(bytes);
  const auto arrays = [&](std::optional<DType> dtype) {
    return Rotation(dtype.value_or(DType::u8), {dtype ? length : 0}, copies);
  };
  const std::array all = {arrays(problem.dtype), arrays(problem.dtype), arrays(problem.value_dtype),
                          arrays(problem.value_dtype)};
  fill(all[0].all(), !is_integer(problem.dtype) ? Pattern(Normal{1})
                     : problem.max_key          ? Uniform{1, 0, *problem.max_key}
                                                : Uniform{1});
  fill(all[2].all(), Uniform{2});
  const Buffer workspace(runtime.plan(problem).workspace_bytes({all[0].at(0), all[1].at(0)}));
  const auto args = [=](int copy) {
    const auto if_pairs = [&](int i) { return problem.value_dtype ? all[i].at(copy) : Tensor(); };
    return SortArgs{all[0].at(copy),    all[1].at(copy), if_pairs(2), if_pairs(3), {},
                    bytes_of(workspace)};
  };
  return {copies, 2 * bytes, args, [=](const auto& call) {
            spoil(all[1].all());
            spoil(all[3].all());
            call(args(0));
            return check_sort(problem, args(0));
          }};
}

Trial<FillArgs> fill_trial(const Fill& problem, int64_t length) {
  const int64_t bytes = length * size_of(problem.dtype);
  const int copies = copies_to_rotate(bytes);
  const Rotation out(problem.dtype, {length}, copies);
  const auto args = [=](int copy) { return FillArgs{out.at(copy), problem.pattern}; };
  return {copies, bytes, args, [=](const auto& call) {
            spoil(out.all());
            call(args(0));
            return check_fill(
                Tensor(out.all().data(), problem.dtype, {std::min(length, kMostChecked)}),
                problem.pattern);
          }};
}

Trial<QuantizeArgs> quantize_trial(const Quantize& problem, const Coord& shape) {
  std::vector<int64_t> groups(shape.begin(), shape.end());
  groups.back() = problem.scaling == Scaling::row ? 1 : ceil_div(groups.back(), 128);
  const int64_t bytes = shape.product() * (size_of(problem.dtype) + 1);
  const int copies = copies_to_rotate(bytes);
  const Rotation in(problem.dtype, shape, copies);
  const Rotation out(DType::e4m3, shape, copies);
  const Rotation scales(DType::f32, Coord(groups), copies);
  fill(in.all(), Normal{1});
  const auto args = [=](int copy) {
    return QuantizeArgs{in.at(copy), out.at(copy), scales.at(copy)};
  };
  return {copies, bytes + 4 * Coord(groups).product(), args, [=](const auto& call) {
            spoil(out.all());
            spoil(scales.all());
            call(args(0));
            return check_quantize(problem, args(0));
          }};
}

Trial<MoeArgs> moe_trial(const Runtime& runtime, const Moe& problem, int64_t tokens) {
  const int64_t expert_bytes = bytes_of_expert(problem);
  const int weight_copies = copies_to_rotate(problem.experts * expert_bytes);
  const auto data =
      std::make_shared<MoeData>(problem, tokens, Arrangement{}, DType::i32, weight_copies);
  const Buffer workspace(runtime.plan(problem).workspace_bytes(data->args()));

  // A call with few tokens reads only a few experts, which would stay in L2. So the calls also
  // cycle through several routings, which differ only in how the experts are numbered.
  const std::vector<int64_t> routing = routing_without_repeats(problem, tokens);
  data->route(routing);
  const int64_t chosen = std::ranges::max(routing) + 1;
  const int64_t bytes =
      chosen * expert_bytes + 2 * tokens * problem.hidden * size_of(problem.dtype);
  const int copies = copies_to_rotate(bytes);
  const Rotation ids(DType::i32, {tokens, problem.top_k}, copies);
  for (int copy = 0; copy < copies; ++copy) {
    std::vector<int32_t> moved(routing.size());
    for (size_t slot = 0; slot < routing.size(); ++slot)
      moved[slot] = static_cast<int32_t>((routing[slot] + copy * chosen) % problem.experts);
    Buffer::copy(ids.at(copy).data(), moved.data(), moved.size() * sizeof(int32_t));
  }
  const auto args = [=](int copy) {
    MoeArgs all = data->args(copy % weight_copies);
    all.expert_ids = ids.at(copy);
    all.workspace = bytes_of(workspace);
    return all;
  };
  return {copies, bytes, args, [=](const auto& call) {
            return data->check(runtime, [&](const MoeArgs& /*plain*/) { call(args(0)); });
          }};
}

Trial<CopyArgs> copy_trial(const Copy& problem, const Coord& shape, const Coord& order) {
  const DType out_dtype = problem.out_dtype.value_or(problem.dtype);
  const int64_t count = shape.product();
  const int copies = copies_to_rotate(count * size_of(problem.dtype));
  const Buffer from(copies * count * size_of(problem.dtype));
  const Buffer to(copies * count * size_of(out_dtype));
  fill_random_bits(from, problem.dtype);
  const auto args = [=](int copy) {
    Tensor src(from.data() + from.size() / copies * copy, problem.dtype, shape);
    if (order.rank() > 0) src = src.permuted(order);
    return CopyArgs{src, Tensor(to.data() + to.size() / copies * copy, out_dtype, src.extents())};
  };
  return {copies, count * (size_of(problem.dtype) + size_of(out_dtype)), args,
          [=](const auto& call) {
            spoil(bytes_of(to));
            call(args(0));
            return check_copy(args(0), from, to);
          }};
}

}  // namespace tilejit::verify
