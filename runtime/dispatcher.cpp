#include "runtime/dispatcher.hpp"

#include "runtime/context.hpp"
#include "runtime/launch.hpp"
#include "runtime/parallel.hpp"

namespace tilejit {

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

void Dispatcher::run(const Call& call, Stream stream) {
  if (!op_->check(call)) return;
  const ContextScope context(stream, call.operands.back()->data());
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
