#include "runtime/tune/trial.hpp"

#include <bit>
#include <thread>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/custom/op.hpp"
#include "codegen/ops/fill/op.hpp"
#include "runtime/stopwatch.hpp"
#include "runtime/tune/timing.hpp"

namespace tilejit {
namespace {

using Role = TrialOperand::Role;

int64_t bytes_of(const TrialOperand& operand) {
  const Tensor& tensor = operand.tensor;
  return round_up(tensor.extents()[0] * tensor.strides()[0] * size_of(tensor.dtype()), 256);
}

Custom checksum_kernel() {
  using enum Parameter::Kind;
  return {.name = "tilejit_checksum",
          .threads = 256,
          .parameters = {{"words", pointer, DType::u32},
                         {"count", scalar, DType::i64},
                         {"sum", pointer, DType::u64}},
          .body = R"(
  constexpr u64 kOdd = 0x9e3779b97f4a7c15;
  u64 mine = 0;
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const u64 mixed = (i * kOdd + words[i]) * kOdd;
    mine += (mixed ^ mixed >> 32) * kOdd;
  }
  atomicAdd(sum, mine);)"};
}

}  // namespace

Trial::Trial(std::shared_ptr<Engine> engine, std::vector<TrialOperand> operands,
             LaunchOptions options)
    : engine_(std::move(engine)),
      operands_(std::move(operands)),
      options_(options),
      sum_(device_memory(sizeof(uint64_t))) {
  CUstream stream = nullptr;
  timing_driver().create_stream(&stream, CU_STREAM_NON_BLOCKING);
  stream_.reset(stream, [](CUstream done) { timing_driver().destroy_stream.unchecked(done); });

  int64_t weight_bytes = 0;
  for (const TrialOperand& operand : operands_)
    weight_bytes += operand.role == Role::weights ? bytes_of(operand) : 0;
  copies_ = copies_to_rotate(weight_bytes);
  for (const TrialOperand& operand : operands_) {
    const int64_t bytes = bytes_of(operand) * (operand.role == Role::weights ? copies_ : 1);
    std::byte* data = memory_.emplace_back(device_memory(bytes)).get();
    const DType dtype = operand.tensor.dtype();
    if (!operand.values.empty()) {
      copy_and_wait(data, operand.values.data(), std::span(operand.values).size_bytes(), stream);
    } else if (operand.role != Role::output) {
      const Operand out = {"out", Tensor(data, dtype, {bytes / size_of(dtype)})};
      if (dtype == DType::u8) {
        // Packed weights. Read as any type of scale, these bytes are ordinary numbers.
        run_helper(make_op(Fill{dtype, Uniform{}}),
                   {out, {"seed", memory_.size()}, {"min", 0x28}, {"max", 0x3c}});
      } else {
        run_helper(make_op(Fill{dtype, Normal{}}), {out, {"seed", memory_.size()}});
      }
    }
  }
  timing_driver().sync_stream(stream);
}

std::unique_ptr<Dispatcher> Trial::compiled(const std::shared_ptr<Engine>& engine,
                                            std::unique_ptr<Op> op, const Target& target) {
  op->read_files([](const auto&) { return std::nullopt; });
  const std::unique_ptr<KernelSet> set = op->kernels(target);
  for (const int kernel : set->needed_for({})) engine->fetch(set->emit(kernel), target);
  return std::make_unique<Dispatcher>(engine, std::move(op));
}

void Trial::run_helper(std::unique_ptr<Op> op, Operands operands) const {
  compiled(engine_, std::move(op), target_of(default_device()))
      ->run(operands, stream_.get(), {.overlap = false});
}

void Trial::run(Dispatcher& way, int copy) const {
  std::vector<Operand> operands;
  operands.reserve(operands_.size());
  for (size_t i = 0; i < operands_.size(); ++i) {
    const auto& [name, role, tensor, values] = operands_[i];
    const int64_t offset = role == Role::weights ? copy * bytes_of(operands_[i]) : 0;
    operands.push_back({name, Tensor(memory_[i].get() + offset, tensor.dtype(), tensor.extents(),
                                     tensor.strides())});
  }
  way.run(Operands(operands.data(), operands.size()), stream_.get(), options_);
}

uint64_t Trial::checksum(Dispatcher& way) const {
  const auto set = [&](const std::shared_ptr<std::byte>& memory, int byte, size_t count) {
    timing_driver().set_bytes(std::bit_cast<CUdeviceptr>(memory.get()), byte, count, stream_.get());
  };
  set(sum_, 0, sizeof(uint64_t));
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i].role == Role::output) set(memory_[i], 0xff, bytes_of(operands_[i]));
  }
  run(way, 0);
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i].role != Role::output) continue;
    const int64_t count = bytes_of(operands_[i]) / 4;
    run_helper(make_op(checksum_kernel()),
               {{"grid_x", 512},
                {"words", Tensor(memory_[i].get(), DType::u32, {count})},
                {"count", count},
                {"sum", Tensor(sum_.get(), DType::u64, {1})}});
  }
  uint64_t sum = 0;
  copy_and_wait(&sum, sum_.get(), sizeof(sum), stream_.get());
  return sum;
}

double Trial::microseconds(Dispatcher& way) const {
  constexpr int kReplays = 3;
  const Stopwatch busy;
  const double time =
      rotating_microseconds(stream_.get(), copies_, [&](int copy) { run(way, copy); }, kReplays);
  std::this_thread::sleep_for(std::chrono::duration<double>(busy.seconds()));
  return time;
}

}  // namespace tilejit
