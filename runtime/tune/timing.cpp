#include "runtime/tune/timing.hpp"

#include <algorithm>
#include <bit>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"

namespace tilejit {

const TimingDriver& timing_driver() {
  static const TimingDriver functions;
  return functions;
}

std::shared_ptr<std::byte> device_memory(size_t bytes) {
  if (bytes == 0) return nullptr;
  CUdeviceptr address = 0;
  const CUresult result = timing_driver().allocate.unchecked(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    refuse("the GPU has no {} bytes free for the operands", bytes);
  if (result != CUDA_SUCCESS) fail_in_driver("cuMemAlloc", result);
  return {std::bit_cast<std::byte*>(address),
          [address](std::byte*) { timing_driver().free.unchecked(address); }};
}

void copy_and_wait(void* to, const void* from, size_t bytes, CUstream stream) {
  if (bytes > 0) {
    timing_driver().copy(std::bit_cast<CUdeviceptr>(to), std::bit_cast<CUdeviceptr>(from), bytes,
                         stream);
  }
  timing_driver().sync_stream(stream);
}

StreamGraph::StreamGraph(CUstream stream, const std::function<void()>& queue) : stream_(stream) {
  const TimingDriver& cuda = timing_driver();
  CUgraph graph = nullptr;
  cuda.begin_capture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    queue();
  } catch (...) {
    cuda.end_capture.unchecked(stream_, &graph);
    throw;
  }
  cuda.end_capture(stream_, &graph);
  CUgraphExec executable = nullptr;
  cuda.instantiate(&executable, graph, 0);
  cuda.destroy_graph(graph);
  executable_.reset(executable, [destroy = cuda.destroy_executable](CUgraphExec done) {
    destroy.unchecked(done);
  });
}

void StreamGraph::replay() const { timing_driver().launch_graph(executable_.get(), stream_); }

double StreamGraph::microseconds(int replays) const {
  const TimingDriver& cuda = timing_driver();
  std::vector<CUevent> events(replays + 1);
  for (CUevent& event : events) cuda.create_event(&event, CU_EVENT_DEFAULT);
  for (CUevent event : events) {
    replay();
    cuda.record_event(event, stream_);
  }
  cuda.sync_stream(stream_);
  std::vector<double> times;
  for (int i = 0; i < replays; ++i) {
    float milliseconds = 0;
    cuda.elapsed(&milliseconds, events[i], events[i + 1]);
    times.push_back(1e3 * milliseconds);
  }
  for (CUevent event : events) cuda.destroy_event(event);
  return median(times);
}

int copies_to_rotate(int64_t bytes) {
  constexpr int64_t kRotatedBytes = 300'000'000;
  constexpr int kMostCopies = 1000;
  return static_cast<int>(
      std::min<int64_t>(ceil_div(kRotatedBytes, std::max<int64_t>(bytes, 1)), kMostCopies));
}

double rotating_microseconds(CUstream stream, int copies, const std::function<void(int)>& call,
                             int replays) {
  constexpr int kFewestCalls = 10;
  const int calls = round_up(kFewestCalls, copies);
  const StreamGraph graph(stream, [&] {
    for (int i = 0; i < calls; ++i) call(i % copies);
  });
  return graph.microseconds(replays) / calls;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace tilejit
