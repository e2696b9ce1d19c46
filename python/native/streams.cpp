#include "python/native/streams.hpp"

#include <llvm/ADT/ScopeExit.h>

#include "runtime/driver.hpp"

namespace tilejit::python {
namespace {

struct StreamDriver {
  TILEJIT_DRIVER_FUNCTION(capture_status, cuStreamIsCapturing, 10000);
  TILEJIT_DRIVER_FUNCTION(create_event, cuEventCreate, 2000);
  TILEJIT_DRIVER_FUNCTION(destroy_event, cuEventDestroy, 4000);
  TILEJIT_DRIVER_FUNCTION(record_event, cuEventRecord, 2000);
  TILEJIT_DRIVER_FUNCTION(wait_for_event, cuStreamWaitEvent, 3020);
  TILEJIT_DRIVER_FUNCTION(synchronize, cuStreamSynchronize, 2000);
};

const StreamDriver& stream_driver() {
  static const StreamDriver functions;
  return functions;
}

bool is_capturing(Stream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  stream_driver().capture_status(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

void wait_for_stream(Stream consumer, Stream producer) {
  if (consumer == producer || is_capturing(consumer) || is_capturing(producer)) return;
  const StreamDriver& cuda = stream_driver();
  CUevent event = nullptr;
  cuda.create_event(&event, CU_EVENT_DISABLE_TIMING);
  const auto destroy = llvm::make_scope_exit([&] { cuda.destroy_event.unchecked(event); });
  cuda.record_event(event, producer);
  cuda.wait_for_event(consumer, event, 0);
}

void finish_stream(Stream stream) {
  if (!is_capturing(stream)) stream_driver().synchronize(stream);
}

}  // namespace tilejit::python
