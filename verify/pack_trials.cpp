#include <algorithm>

#include "codegen/base/views.hpp"
#include "codegen/ops/pack/bind.hpp"
#include "codegen/ops/pack/op.hpp"
#include "verify/packed_weights.hpp"
#include "verify/trials.hpp"

namespace tilejit::verify {
namespace {

int64_t span_of(const Tensor& tensor) {
  return tensor.rank() > 0 ? element_count(tensor) * size_of(tensor.dtype()) : 0;
}

/// Repeats on the host a call that was made on the GPU with packed tensors, and compares `out`.
template <class Problem>
std::optional<std::string> compare_with_host(const Problem& problem,
                                             const typename Problem::Args& args) {
  auto operands = operands_of(args);
  std::vector<std::vector<std::byte>> copies;
  copies.reserve(operands.size());
  size_t out = 0;
  for (Operand& operand : operands) {
    auto& tensor = std::get<Tensor>(operand.value);
    if (tensor.rank() == 0) continue;
    if (operand.name == "out") out = copies.size();
    std::vector<std::byte>& bytes = copies.emplace_back(span_of(tensor));
    Buffer::copy(bytes.data(), tensor.data(), bytes.size());
    tensor = Tensor(bytes.data(), tensor.dtype(), tensor.extents());
  }
  const std::vector<std::byte> from_gpu = copies[out];
  const auto params = pack::params_of(problem, {Schema<Problem>::kOp, operands});
  for (int64_t item = 0; item < items_of(params); ++item) do_item(params, item);
  const auto first = std::ranges::mismatch(from_gpu, copies[out]).in1;
  if (first == from_gpu.end()) return std::nullopt;
  return fmt::format("byte {} of out is wrong", first - from_gpu.begin());
}

}  // namespace

Trial<PackArgs> pack_trial(const Pack& problem) {
  const auto checkpoint = std::make_shared<RandomCheckpoint>(
      Unpack{problem.n, problem.k, problem.format, problem.dtype}, 1, 1);
  if (problem.checkpoint != checkpoint->problem().checkpoint || problem.parts)
    refuse("pack: run makes up tensors only for checkpoint=compressed-tensors, with no parts");
  const int64_t bytes = packed_bytes(problem.format, problem.dtype, problem.n, problem.k);
  const int copies = copies_to_rotate(bytes);
  const Rotation out(DType::u8, {bytes}, copies);
  const auto args = [=](int copy) { return checkpoint->args(out.at(copy)); };
  return {copies, 2 * bytes, args, [=](const auto& call) {
            fill(out.at(0), Constant{0xa5});
            call(args(0));
            return compare_with_host(problem, args(0));
          }};
}

Trial<UnpackArgs> unpack_trial(const Unpack& problem) {
  const auto owner = std::make_shared<std::vector<Matrix>>();
  const Tensor stack = add_packed(*owner, problem, 1, 1, 1);
  const Tensor in(stack.data(), DType::u8, {extent_at(stack, 0)});
  const int64_t bytes = span_of(in) + problem.n * problem.k * size_of(problem.dtype);
  const int copies = copies_to_rotate(bytes);
  const Rotation out(problem.dtype, {problem.n, problem.k}, copies);
  const auto args = [owner, in, out](int copy) { return UnpackArgs{in, out.at(copy)}; };
  return {copies, bytes, args, [=](const auto& call) {
            fill(out.at(0), Constant{-1});
            call(args(0));
            return compare_with_host(problem, args(0));
          }};
}

}  // namespace tilejit::verify
