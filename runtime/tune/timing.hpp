#pragma once

// Timing work on the GPU, for the tuner and the benchmarks alike.

#include <functional>
#include <memory>
#include <vector>

#include "runtime/driver.hpp"

namespace tilejit {

/// The driver functions that timing needs and launching does not.
struct TimingDriver {
  TILEJIT_DRIVER_FUNCTION(allocate, cuMemAlloc, 3020);
  TILEJIT_DRIVER_FUNCTION(free, cuMemFree, 3020);
  TILEJIT_DRIVER_FUNCTION(set_bytes, cuMemsetD8Async, 3020);
  TILEJIT_DRIVER_FUNCTION(copy, cuMemcpyAsync, 4000);
  TILEJIT_DRIVER_FUNCTION(create_stream, cuStreamCreate, 2000);
  TILEJIT_DRIVER_FUNCTION(sync_stream, cuStreamSynchronize, 2000);
  TILEJIT_DRIVER_FUNCTION(create_event, cuEventCreate, 2000);
  TILEJIT_DRIVER_FUNCTION(destroy_event, cuEventDestroy, 4000);
  TILEJIT_DRIVER_FUNCTION(record_event, cuEventRecord, 2000);
  TILEJIT_DRIVER_FUNCTION(elapsed, cuEventElapsedTime, 2000);
  TILEJIT_DRIVER_FUNCTION(begin_capture, cuStreamBeginCapture, 10010);
  TILEJIT_DRIVER_FUNCTION(end_capture, cuStreamEndCapture, 10000);
  TILEJIT_DRIVER_FUNCTION(instantiate, cuGraphInstantiateWithFlags, 11040);
  TILEJIT_DRIVER_FUNCTION(launch_graph, cuGraphLaunch, 10000);
  TILEJIT_DRIVER_FUNCTION(destroy_graph, cuGraphDestroy, 10000);
  TILEJIT_DRIVER_FUNCTION(destroy_executable, cuGraphExecDestroy, 10000);
  TILEJIT_DRIVER_FUNCTION(destroy_stream, cuStreamDestroy, 4000);
};

const TimingDriver& timing_driver();

/// Allocates device memory in the current context. Returns null for zero bytes.
std::shared_ptr<std::byte> device_memory(size_t bytes);

/// Copies between host and device, in either direction, and waits for the copy.
void copy_and_wait(void* to, const void* from, size_t bytes, CUstream stream);

/// A CUDA graph, captured from the work that a function queues in a stream.
class StreamGraph {
 public:
  StreamGraph(CUstream stream, const std::function<void()>& queue);

  void replay() const;

  /// The median time of `replays` replays, after one that is not timed.
  double microseconds(int replays) const;

 private:
  CUstream stream_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

/// How many copies of operands of this size a timing must cycle through, so that no call finds its
/// operands in L2.
int copies_to_rotate(int64_t bytes);

/// The median time of one call, measured in a graph of at least 10 calls that cycle through the
/// copies. `call` is given the index of the copy to use.
double rotating_microseconds(CUstream stream, int copies, const std::function<void(int)>& call,
                             int replays = 5);

double median(std::vector<double> values);

}  // namespace tilejit
