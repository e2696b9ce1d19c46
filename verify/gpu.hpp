#pragma once

// The little of CUDA that the command, the benchmarks and the GPU tests need beside tilejit itself:
// memory, a stream, graphs and small kernels of their own.

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/tune/timing.hpp"
#include "tilejit/launch.hpp"

namespace tilejit::verify {

struct Cuda : TimingDriver {
  TILEJIT_DRIVER_FUNCTION(set_context, cuCtxSetCurrent, 4000);
  TILEJIT_DRIVER_FUNCTION(allocate_managed, cuMemAllocManaged, 6000);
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
  double peak_bytes_per_microsecond = 0;  ///< Of its memory.
  Stream stream = nullptr;

  void sync() const { cuda.sync_stream(stream); }

 private:
  Gpu();
};

/// Device memory. Every method is ordered in the GPU's stream.
class Buffer {
 public:
  explicit Buffer(size_t bytes) : size_(bytes) {
    if (bytes > 0) Gpu::get();
    data_ = device_memory(bytes);
  }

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
  static void copy(void* to, const void* from, size_t bytes) {
    copy_and_wait(to, from, bytes, Gpu::get().stream);
  }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_;
};

/// A kernel for checking or timing, from one of the files in kernels/.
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

/// Fails if memory could not have moved these bytes in this time, so that a timing of the wrong
/// work is never reported.
void check_possible(std::string_view what, int64_t bytes, double microseconds,
                    double peak_bytes_per_microsecond);

/// What a function queues in the GPU's stream, captured.
class Graph : public StreamGraph {
 public:
  explicit Graph(const std::function<void()>& queue) : StreamGraph(Gpu::get().stream, queue) {}
};

/// The time, as `rotating_microseconds` takes it, of a kernel that only reads half of `bytes` and
/// writes the other half.
double stream_microseconds(int64_t bytes);

}  // namespace tilejit::verify
