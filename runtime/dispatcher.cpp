#include "runtime/dispatcher.hpp"

#include <nlohmann/json.hpp>

#include "codegen/views.hpp"
#include "runtime/context.hpp"
#include "runtime/launch.hpp"
#include "runtime/parallel.hpp"

namespace tilejit {
namespace {

/// Some memory that the call works on, which tells the device.
const void* memory_of(Operands operands) {
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Tensor>(&operand.value);
    if (tensor != nullptr && tensor->data() != nullptr && !is_empty(*tensor)) return tensor->data();
  }
  return nullptr;
}

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<Engine> engine, std::unique_ptr<Op> op)
    : engine_(std::move(engine)), op_(std::move(op)), name_(op_->to_json()["op"]) {}

const Dispatcher::OnDevice& Dispatcher::on_device(CUdevice device) {
  return devices_.get(device, [&] {
    const Target target = target_of(device);
    std::unique_ptr<KernelSet> set = op_->kernels(target);
    std::vector<std::atomic<CUkernel>> kernels(set->size());
    return OnDevice{device, target, std::move(set), std::move(kernels)};
  });
}

void Dispatcher::prepare(Range sizes) {
  const ContextScope context;
  const OnDevice& on = on_device(context.device());
  const std::vector<int> needed = on.set->needed_for(sizes);
  std::vector<const Binary*> binaries(needed.size());
  parallel_for(needed.size(), [&](size_t i) {
    binaries[i] = engine_->fetch(on.set->emit(needed[i]), on.target).binary;
  });
  for (size_t i = 0; i < needed.size(); ++i) {
    on.kernels[needed[i]] = engine_->load(*binaries[i], on.device);
  }
}

void Dispatcher::run(Operands operands, Stream stream, const LaunchOptions& options) {
  const Call call = {name_, operands, options};
  if (op_->check(call) == 0) return;
  const ContextScope context(stream, memory_of(operands));
  const OnDevice& on = on_device(context.device());
  on.set->bind(call, [&](const Launch& step) {
    std::atomic<CUkernel>& kernel = on.kernels[step.kernel];
    if (kernel == nullptr) {
      kernel =
          engine_->load(*engine_->fetch(on.set->emit(step.kernel), on.target).binary, on.device);
    }
    launch(kernel, step, on.target, stream);
  });
}

}  // namespace tilejit
