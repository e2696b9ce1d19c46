#include "verify/gpu.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "runtime/engine.hpp"
#include "runtime/launch.hpp"
#include "templates/templates.hpp"
#include "verify/data.hpp"

namespace tilejit {

/// The files in kernels/, embedded at build time.
std::span<const TemplateFile> verify_files();  // NOLINT(misc-use-internal-linkage)

}  // namespace tilejit

namespace tilejit::verify {
namespace {

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

Gpu::Gpu() : name(device_name(0)), target(target_of(0)) {
  CUcontext context = nullptr;
  driver().retain_primary_context(&context, 0);
  cuda.set_context(context);
  cuda.create_stream(&stream, CU_STREAM_NON_BLOCKING);
  peak_bytes_per_microsecond = 1e3 * target.rates.memory_gb_per_second;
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

void Buffer::set(unsigned char byte) const {
  if (size_ > 0) Gpu::get().cuda.set_bytes(address_of(data()), byte, size_, Gpu::get().stream);
}

Kernel::Kernel(std::string_view file, const std::string& name) {
  const auto text_of = [](std::string_view path) {
    return std::string(std::ranges::find(verify_files(), path, &TemplateFile::path)->text);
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

void check_possible(std::string_view what, int64_t bytes, double microseconds,
                    double peak_bytes_per_microsecond) {
  // Timings rotate their operands, but L2 still holds a small share of them.
  constexpr double kShareFromMemory = 0.75;
  if (kShareFromMemory * double(bytes) <= microseconds * peak_bytes_per_microsecond) return;
  fail(ErrorCode::driver_failed,
       "{} took {:.3g} µs for {} bytes, which this card's {:.0f} GB/s rules out, so it did not do "
       "the work",
       what, microseconds, bytes, peak_bytes_per_microsecond / 1e3);
}

double stream_microseconds(int64_t bytes) {
  static const Kernel stream("probes.cuh", "stream");
  const int64_t vectors = ceil_div(bytes, 32);
  const int copies = copies_to_rotate(bytes / 2);
  const Buffer from(16 * vectors * copies);
  const Buffer to(from.size());
  fill(Tensor(from.data(), DType::u32, {4 * vectors * copies}), Uniform{1});
  return rotating_microseconds(Gpu::get().stream, copies, [&](int copy) {
    stream({.blocks = ceil_div(vectors, 256)}, from.data() + 16 * vectors * copy,
           to.data() + 16 * vectors * copy, vectors);
  });
}

}  // namespace tilejit::verify
