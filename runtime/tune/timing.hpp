#pragma once

// Timing work on the GPU, for the tuner and the benchmarks alike.

#include <functional>
#include <memory>
#include <vector>

#include "runtime/driver.hpp"

namespace tilejit {

/// What launching alone never needs of the driver.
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

/// Of the current context. Null for no bytes.
std::shared_ptr<std::byte> device_memory(size_t bytes);

/// Between host and device in either direction, and waits for it.
void copy_and_wait(void* to, const void* from, size_t bytes, CUstream stream);

/// What a function queues in a stream, captured.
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

/// How many copies of operands this large to go round, so that L2 does not help.
int copies_to_rotate(int64_t bytes);

/// The median time of one call in a graph of at least 10 that goes round that many copies. `call`
/// gets the number of the copy to use.
double rotating_microseconds(CUstream stream, int copies, const std::function<void(int)>& call,
                             int replays = 5);

double median(std::vector<double> values);

}  // namespace tilejit
