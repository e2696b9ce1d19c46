#pragma once

// The little of CUDA that the command, the benchmarks and the GPU tests need beside tilejit itself:
// memory, a stream, graphs and small kernels of their own.

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/driver.hpp"
#include "tilejit/launch.hpp"

namespace tilejit::harness {

struct Cuda {
  TILEJIT_DRIVER_FUNCTION(set_context, cuCtxSetCurrent, 4000);
  TILEJIT_DRIVER_FUNCTION(allocate, cuMemAlloc, 3020);
  TILEJIT_DRIVER_FUNCTION(allocate_managed, cuMemAllocManaged, 6000);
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
  TILEJIT_DRIVER_FUNCTION(launch_kernel, cuLaunchKernel, 4000);
};

/// The first GPU, with its primary context current on the thread that first asks for it.
class Gpu {
 public:
  /// Throws `unavailable` if there is none.
  static const Gpu& get();

  /// Why there is no GPU, or nothing if there is one.
  static std::optional<std::string> why_absent();

  Cuda cuda;
  std::string name;
  Target target;
  Stream stream = nullptr;

  void sync() const { cuda.sync_stream(stream); }

 private:
  Gpu();
};

/// Device memory. Every method is ordered in the GPU's stream.
class Buffer {
 public:
  explicit Buffer(size_t bytes);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }

  void set(unsigned char byte) const;

  template <class T>
  void upload(const std::vector<T>& values) const {
    copy(data(), values.data(), values.size() * sizeof(T));
  }

  template <class T>
  std::vector<T> download() const {
    std::vector<T> values(size_ / sizeof(T));
    copy(values.data(), data(), values.size() * sizeof(T));
    return values;
  }

  /// Between host and device in either direction, and waits for it.
  static void copy(void* to, const void* from, size_t bytes);

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_;
};

/// A kernel of the harness's own, from one of the files in kernels/.
class Kernel {
 public:
  Kernel(std::string_view file, const std::string& name);

  struct Shape {
    int64_t blocks = 1;
    int threads = 256;
    bool overlap = false;
    Stream stream = Gpu::get().stream;
    int shared_bytes = 0;
  };

  template <class... Args>
  void operator()(const Shape& shape, const Args&... args) const {
    launch(shape, {static_cast<const void*>(&args)...});
  }

  CUkernel handle() const { return handle_; }

 private:
  void launch(const Shape& shape, std::initializer_list<const void*> arguments) const;

  CUkernel handle_ = nullptr;
};

/// What a function queues in the GPU's stream, captured.
class Graph {
 public:
  explicit Graph(const std::function<void()>& queue);

  void replay() const;

  /// The median time of `replays` replays, after one that is not timed.
  double microseconds(int replays) const;

 private:
  std::shared_ptr<CUgraphExec_st> executable_;
};

/// How many copies of operands this large to go round, so that L2 does not help.
int copies_to_rotate(int64_t bytes);

/// The median time of one call in a graph of at least 10 that goes round that many copies. `call`
/// gets the number of the copy to use.
double rotating_microseconds(int copies, const std::function<void(int)>& call, int replays = 5);

/// That time for a kernel that only reads half of `bytes` and writes the other half.
double stream_microseconds(int64_t bytes);

double median(std::vector<double> values);

}  // namespace tilejit::harness
