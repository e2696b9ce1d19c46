#include "runtime/dispatcher.hpp"

#include <bit>

#include <llvm/ADT/ScopeExit.h>
#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "runtime/context.hpp"
#include "runtime/exit_guard.hpp"
#include "runtime/launch.hpp"
#include "runtime/parallel.hpp"

namespace tilejit {
namespace {

/// Returns the address of one of the call's tensors, from which its device can be found.
const void* memory_of(Operands operands) {
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Tensor>(&operand.value);
    if (tensor != nullptr && tensor->data() != nullptr && !is_empty(*tensor)) return tensor->data();
  }
  return nullptr;
}

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<Engine> engine, std::unique_ptr<Op> op,
                       std::shared_ptr<const Recorder> recorder)
    : engine_(std::move(engine)),
      op_(std::move(op)),
      name_(op_->to_json()["op"]),
      recorder_(std::move(recorder)) {}

const Dispatcher::OnDevice& Dispatcher::on_device(CUdevice device) {
  if (const OnDevice* last = last_device_; last != nullptr && last->device == device) return *last;
  const OnDevice& on = devices_.get(device, [&] {
    const Card card = card_of(device);
    std::unique_ptr<KernelSet> set = engine_->tuning().kernels_of(*op_, card);
    std::vector<std::atomic<CUkernel>> kernels(set->size());
    std::vector<std::atomic<bool>> is_left_to_core(set->size());
    return OnDevice{device, card.target, std::move(set), std::move(kernels),
                    std::move(is_left_to_core)};
  });
  last_device_ = &on;
  return on;
}

void Dispatcher::fail_not_cached(Range sizes, const Target& target) const {
  fail(ErrorCode::not_cached,
       "{}: a kernel is not in the cache, and compiling is off; add this entry to the manifest, "
       "and warm it with this release for --target {}\n{}",
       name_, target.name(), to_text(op_->entry_for(sizes)));
}

bool Dispatcher::can_use_core(const OnDevice& on) const {
  return !engine_->may_compile() && llvm::all_of(on.set->core(), [&](int kernel) {
    return on.kernels[kernel] != nullptr ||
           engine_->find(on.set->emit(kernel), on.target) != nullptr;
  });
}

bool Dispatcher::leave_to_core(const OnDevice& on, llvm::ArrayRef<int> missing) {
  if (!can_use_core(on)) return false;
  for (const int kernel : on.set->core()) {
    const Binary* binary = engine_->find(on.set->emit(kernel), on.target);
    const ExitGuard guard;
    on.kernels[kernel] = engine_->load(*binary, on.device);
  }
  for (const int kernel : missing) on.is_left_to_core[kernel] = true;
  engine_->warn_of_core(on.set->emit(missing.front()));
  return true;
}

bool Dispatcher::load(Range sizes) {
  const ContextScope context;
  const OnDevice& on = on_device(context.device());
  const std::vector<int> needed = on.set->needed_for(sizes);
  if (recorder_) recorder_->note(*op_, sizes, seen_);
  std::vector<const Binary*> binaries(needed.size());
  std::atomic<bool> had_all = true;
  parallel_for(needed.size(), [&](size_t i) {
    const KernelSource source = on.set->emit(needed[i]);
    binaries[i] = engine_->find(source, on.target);
    if (binaries[i] != nullptr) return;
    had_all = false;
    if (engine_->may_compile()) binaries[i] = engine_->fetch(source, on.target).binary;
  });
  std::vector<int> missing;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (binaries[i] == nullptr) {
      missing.push_back(needed[i]);
    } else {
      const ExitGuard guard;
      on.kernels[needed[i]] = engine_->load(*binaries[i], on.device);
    }
  }
  return had_all || (!missing.empty() && leave_to_core(on, missing));
}

void Dispatcher::prepare(Range sizes) {
  if (!load(sizes) && !engine_->may_compile()) fail_not_cached(sizes, target_of(default_device()));
}

bool Dispatcher::has_kernels_for(Operands operands, Stream stream, const LaunchOptions& options,
                                 Search where) {
  // Nothing is launched, so any aligned address will do for memory from the pool.
  const auto pretend = [](int64_t /*bytes*/) { return std::bit_cast<void*>(uintptr_t{1} << 56); };
  const Call call = {name_, operands, options, pretend};
  if (op_->check(call) == 0) return true;
  const ContextScope context(stream, memory_of(operands));
  const OnDevice& on = on_device(context.device());
  bool has_all = true;
  on.set->bind(call, [&](const Launch& step) {
    has_all = has_all && (on.kernels[step.kernel] != nullptr || on.is_left_to_core[step.kernel] ||
                          (where != Search::loaded &&
                           engine_->find(on.set->emit(step.kernel), on.target) != nullptr));
  });
  return has_all || (where == Search::core && can_use_core(on));
}

void Dispatcher::run(Operands operands, Stream stream, const LaunchOptions& options) {
  Call call = {name_, operands, options};
  const int64_t size = op_->check(call);
  if (size == 0) return;
  if (recorder_) recorder_->note(*op_, {size, size}, seen_);
  const ContextScope context(stream, memory_of(operands));
  const OnDevice& on = on_device(context.device());
  llvm::SmallVector<CUdeviceptr, 4> pooled;
  const auto allocate = [&](int64_t bytes) {
    CUdeviceptr address = 0;
    driver().allocate_in_stream(&address, bytes, stream);
    return std::bit_cast<void*>(pooled.emplace_back(address));
  };
  call.allocate = allocate;
  const auto give_back = llvm::make_scope_exit([&] {
    for (const CUdeviceptr address : pooled) driver().free_in_stream.unchecked(address, stream);
  });
  on.set->bind(call, [&](const Launch& step) {
    std::atomic<CUkernel>& kernel = on.kernels[step.kernel];
    if (kernel == nullptr && !on.is_left_to_core[step.kernel]) {
      const KernelSource source = on.set->emit(step.kernel);
      const Binary* binary = engine_->may_compile() ? engine_->fetch(source, on.target).binary
                                                    : engine_->find(source, on.target);
      if (binary != nullptr) {
        const ExitGuard guard;
        kernel = engine_->load(*binary, on.device);
      } else if (!leave_to_core(on, step.kernel)) {
        fail_not_cached({size, size}, on.target);
      }
    }
    kernel != nullptr ? launch(kernel, step, on.target, stream) : step.use_core();
  });
}

}  // namespace tilejit
