#include "bench/harness/gpu.hpp"

#include <algorithm>

#include "bench/harness/data.hpp"
#include "codegen/arithmetic.hpp"
#include "runtime/engine.hpp"
#include "runtime/launch.hpp"
#include "templates/templates.hpp"

namespace tilejit {

/// The files in kernels/, embedded at build time.
std::span<const TemplateFile> harness_files();  // NOLINT(misc-use-internal-linkage)

}  // namespace tilejit

namespace tilejit::harness {
namespace {

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

Gpu::Gpu() : name(device_name(0)), target(target_of(0)) {
  CUcontext context = nullptr;
  driver().retain_primary_context(&context, 0);
  cuda.set_context(context);
  cuda.create_stream(&stream, CU_STREAM_NON_BLOCKING);
}

const Gpu& Gpu::get() {
  static const Gpu gpu;
  return gpu;
}

std::optional<std::string> Gpu::why_absent() {
  try {
    get();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    return error.what();
  }
}

Buffer::Buffer(size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  const Cuda& cuda = Gpu::get().cuda;
  CUdeviceptr address = 0;
  cuda.allocate(&address, bytes);
  data_.reset(std::bit_cast<std::byte*>(address),
              [free = cuda.free](std::byte* data) { free.unchecked(address_of(data)); });
}

void Buffer::set(unsigned char byte) const {
  if (size_ > 0) Gpu::get().cuda.set_bytes(address_of(data()), byte, size_, Gpu::get().stream);
}

void Buffer::copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0) Gpu::get().cuda.copy(address_of(to), address_of(from), bytes, Gpu::get().stream);
  Gpu::get().sync();
}

Kernel::Kernel(std::string_view file, const std::string& name) {
  const auto text_of = [](std::string_view path) {
    return std::string(std::ranges::find(harness_files(), path, &TemplateFile::path)->text);
  };
  static Engine& engine = *new Engine({});
  const KernelSource source = {name, text_of("view.cuh") + text_of(file)};
  handle_ = engine.load(*engine.fetch(source, Gpu::get().target).binary, 0);
}

void Kernel::launch(const Shape& shape, std::initializer_list<const void*> arguments) const {
  if (shape.blocks == 0) return;
  if (shape.shared_bytes > 0) {
    driver().set_kernel_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  shape.shared_bytes, handle_, 0);
  }
  tilejit::launch(handle_,
                  {.blocks = static_cast<int>(shape.blocks),
                   .threads = shape.threads,
                   .shared_bytes = shape.shared_bytes,
                   .overlap = shape.overlap,
                   .arguments = arguments},
                  Gpu::get().target, shape.stream);
}

Graph::Graph(const std::function<void()>& queue) {
  const Gpu& gpu = Gpu::get();
  CUgraph graph = nullptr;
  gpu.cuda.begin_capture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  try {
    queue();
  } catch (...) {
    gpu.cuda.end_capture.unchecked(gpu.stream, &graph);
    throw;
  }
  gpu.cuda.end_capture(gpu.stream, &graph);
  CUgraphExec executable = nullptr;
  gpu.cuda.instantiate(&executable, graph, 0);
  gpu.cuda.destroy_graph(graph);
  executable_.reset(executable, [destroy = gpu.cuda.destroy_executable](CUgraphExec done) {
    destroy.unchecked(done);
  });
}

void Graph::replay() const { Gpu::get().cuda.launch_graph(executable_.get(), Gpu::get().stream); }

double Graph::microseconds(int replays) const {
  const Gpu& gpu = Gpu::get();
  std::vector<CUevent> events(replays + 1);
  for (CUevent& event : events) gpu.cuda.create_event(&event, CU_EVENT_DEFAULT);
  for (CUevent event : events) {
    replay();
    gpu.cuda.record_event(event, gpu.stream);
  }
  gpu.sync();
  std::vector<double> times;
  for (int i = 0; i < replays; ++i) {
    float milliseconds = 0;
    gpu.cuda.elapsed(&milliseconds, events[i], events[i + 1]);
    times.push_back(1e3 * milliseconds);
  }
  for (CUevent event : events) gpu.cuda.destroy_event(event);
  return median(times);
}

int copies_to_rotate(int64_t bytes) {
  constexpr int64_t kRotatedBytes = 300'000'000;
  constexpr int kMostCopies = 1000;
  return static_cast<int>(
      std::min<int64_t>(ceil_div(kRotatedBytes, std::max<int64_t>(bytes, 1)), kMostCopies));
}

double rotating_microseconds(int copies, const std::function<void(int)>& call, int replays) {
  constexpr int kFewestCalls = 10;
  const int calls = round_up(kFewestCalls, copies);
  const Graph graph([&] {
    for (int i = 0; i < calls; ++i) call(i % copies);
  });
  return graph.microseconds(replays) / calls;
}

double stream_microseconds(int64_t bytes) {
  static const Kernel stream("probes.cuh", "stream");
  const int64_t vectors = ceil_div(bytes, 32);
  const int copies = copies_to_rotate(bytes / 2);
  const Buffer from(16 * vectors * copies);
  const Buffer to(from.size());
  fill(Tensor(from.data(), DType::u32, {4 * vectors * copies}), Uniform{1});
  return rotating_microseconds(copies, [&](int copy) {
    stream({.blocks = ceil_div(vectors, 256)}, from.data() + 16 * vectors * copy,
           to.data() + 16 * vectors * copy, vectors);
  });
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace tilejit::harness
