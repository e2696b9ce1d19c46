#include "runtime/context.hpp"

namespace tilejit {
namespace {

CUdevice device_holding(const void* memory) {
  CUdevice device = 0;
  if (memory != nullptr) {
    driver().pointer_attribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                               reinterpret_cast<CUdeviceptr>(memory));
  }
  return device;
}

CUcontext primary_context(CUdevice device) {
  // Like the CUDA runtime, we never release the primary context, since work may still be queued in
  // it.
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
  if (wanted == nullptr) wanted = primary_context(device_holding(memory));
  if (wanted != current) push(wanted);
}

ContextScope::ContextScope(CUdevice device) : driver_(driver()) {
  CUdevice current = 0;
  if (driver_.current_device.unchecked(&current) != CUDA_SUCCESS || current != device)
    push(primary_context(device));
}

void ContextScope::push(CUcontext context) {
  driver_.push_context(context);
  pushed_ = true;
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
