#include "runtime/context.hpp"

namespace tilejit {
namespace {

CUcontext primary_context_for(const void* memory) {
  CUdevice device = 0;
  if (memory != nullptr) {
    driver().pointer_attribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                               reinterpret_cast<CUdeviceptr>(memory));
  }
  // As with the CUDA runtime, it is kept for the life of the process: work is still queued in it.
  CUcontext context = nullptr;
  driver().retain_primary_context(&context, device);
  return context;
}

}  // namespace

ContextScope::ContextScope(CUstream stream, const void* memory) : driver_(driver()) {
  CUcontext current = nullptr;
  driver_.current_context(&current);
  CUcontext wanted = current;
  if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
    driver_.stream_context(stream, &wanted);
  }
  if (wanted == nullptr) wanted = primary_context_for(memory);
  if (wanted != current) {
    driver_.push_context(wanted);
    pushed_ = true;
  }
}

ContextScope::~ContextScope() {
  if (pushed_) driver_.pop_context.unchecked(nullptr);
}

CUdevice ContextScope::device() const {
  CUdevice device = 0;
  driver_.current_device(&device);
  return device;
}

}  // namespace tilejit
