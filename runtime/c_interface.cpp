// tilejit.h, in terms of the C++ interface.

#include <cstring>

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

#include "codegen/base/codec.hpp"
#include "codegen/base/dtype.hpp"
#include "codegen/base/fields.hpp"
#include "codegen/base/op.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/ops/pack/checkpoints.hpp"
#include "models/formats.hpp"
#include "models/layers.hpp"
#include "runtime/cache_settings.hpp"
#include "runtime/reports.hpp"
#include "tilejit/tilejit.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tilejit_runtime {
  tilejit::Runtime runtime;
  bool may_compile;
};

struct tilejit_plan {
  tilejit::Plan<tilejit::Operands> plan;
};
// NOLINTEND(readability-identifier-naming)

namespace tilejit::c {
namespace {

static_assert(TILEJIT_COMPLEX_F64 == static_cast<int>(DType::complex_f64));
static_assert(TILEJIT_NOT_CACHED == static_cast<int>(ErrorCode::not_cached));
static_assert(TILEJIT_LOG_WARNING == static_cast<int>(LogLevel::warning));

// The exception owns the message. Holding on to it cannot fail, as copying the message could.
thread_local std::exception_ptr last_failure;
thread_local const char* last_message = "";

template <class Work>
tilejit_status status_of(Work work) noexcept {
  try {
    work();
    return TILEJIT_OK;
  } catch (const std::exception& failure) {
    last_failure = std::current_exception();
    last_message = failure.what();
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error != nullptr ? static_cast<tilejit_status>(error->code()) : TILEJIT_HOST_FAILED;
  } catch (...) {
    last_message = "the log callback threw an exception";
    return TILEJIT_HOST_FAILED;
  }
}

template <class T>
T* given(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("{} is null", name);
  return pointer;
}

/// Checks an output parameter and zeroes it, so that it is zero if the call fails before setting
/// it.
template <class T>
T& cleared(T* pointer, std::string_view name) {
  return *given(pointer, name) = {};
}

char* copy_of(const std::string& text) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

Json object_of(const char* text) { return text == nullptr ? Json::object() : parse_json(text); }

RuntimeOptions runtime_options(const Json& object) {
  const Fields fields(
      object, "options",
      {"cache_dir", "target", "cache_layers", "max_cache_bytes", "on_miss", "record"});
  RuntimeOptions options = {.cache_dir = fields.text("cache_dir", ""),
                            .target = fields.text("target", ""),
                            .record = fields.text("record", "")};
  for (const Json& layer : fields.list("cache_layers")) {
    if (!layer.is_string()) fields.reject("cache_layers", "a list of paths");
    options.cache_layers.emplace_back(layer.get<std::string>());
  }
  if (fields.has("max_cache_bytes")) options.max_cache_bytes = fields.integer("max_cache_bytes");
  if (fields.has("on_miss")) options.on_miss = parse_on_miss("on_miss", fields.text("on_miss"));
  return options;
}

ModelOptions model_options(const Json& object) {
  const Fields fields(object, "options", {"tp", "max_tokens", "layout", "weight_only", "dtype"});
  const ModelOptions defaults;
  return {fields.small_integer("tp", defaults.tp),
          fields.integer("max_tokens", defaults.max_tokens),
          model::layout_named(fields.text("layout", "engine")), fields.flag("weight_only"),
          fields.has("dtype") ? std::optional(fields.dtype("dtype")) : std::nullopt};
}

TuneOptions tune_options(const Json& object) {
  const Fields fields(object, "options", {"seconds", "candidates", "constant_weights"});
  TuneOptions options = {.candidates = fields.small_integer("candidates", TuneOptions().candidates),
                         .constant_weights = fields.flag("constant_weights")};
  if (fields.has("seconds")) {
    if (!fields.at("seconds").is_number()) fields.reject("seconds", "a number");
    options.seconds = fields.at("seconds");
  }
  return options;
}

Manifest manifest_of(const char* text) {
  const llvm::StringRef start =
      llvm::StringRef(given(text, "manifest")).ltrim("\xef\xbb\xbf \t\r\n");
  return start.take_front() == "{" ? Manifest::from_json(text) : Manifest::from_file(text);
}

void refuse_any(const std::vector<std::string>& failures) {
  if (!failures.empty()) refuse("{}", fmt::join(failures, "\n"));
}

template <class T>
T read(const tilejit_operand& operand) {
  T value;
  std::memcpy(&value, given(operand.data, "a number's data"), sizeof(T));
  return value;
}

Scalar number_of(const tilejit_operand& operand) {
  switch (operand.dtype) {
    case TILEJIT_I32:
      return read<int32_t>(operand);
    case TILEJIT_I64:
      return read<int64_t>(operand);
    case TILEJIT_U32:
      return read<uint32_t>(operand);
    case TILEJIT_U64:
      return read<uint64_t>(operand);
    case TILEJIT_F32:
      return read<float>(operand);
    case TILEJIT_F64:
      return read<double>(operand);
    case TILEJIT_COMPLEX_F64: {
      const auto [real, imaginary] = read<std::array<double, 2>>(operand);
      return Scalar::Complex{real, imaginary};
    }
    case TILEJIT_I128:
    case TILEJIT_U128: {
      const auto [low, high] = read<Element>(operand);
      if (operand.dtype == TILEJIT_U128 || high >> 63 == 0)
        return Scalar::Integer{false, high, low};
      return Scalar::Integer{true, low == 0 ? -high : ~high, -low};
    }
    default:
      refuse("a number is {}, but must be an integer of 32 bits or more, f32, f64 or complex_f64",
             name_of(static_cast<DType>(operand.dtype)));
  }
}

DType dtype_of(int32_t code) {
  if (code < 0 || code > TILEJIT_COMPLEX_F64)
    refuse("dtype is {}, which is no tilejit_dtype", code);
  return static_cast<DType>(code);
}

std::variant<Tensor, Scalar> value_of(const tilejit_operand& operand) {
  const DType dtype = dtype_of(operand.dtype);
  if (operand.rank == TILEJIT_NUMBER) return number_of(operand);
  if (operand.rank < 0 || operand.rank > kMaxRank)
    refuse("rank is {}, but must be 0 to {}, or TILEJIT_NUMBER", operand.rank, kMaxRank);
  const auto rank = static_cast<size_t>(operand.rank);
  return Tensor(operand.data, dtype,
                std::span(rank == 0 ? nullptr : given(operand.extents, "extents"), rank),
                std::span(operand.strides, operand.strides == nullptr ? 0 : rank));
}

/// Enough for a user's kernel with the most parameters, and its grid, without allocating.
using OperandList = llvm::SmallVector<Operand, Launch::kMostArguments + 3>;

OperandList operands_of(const tilejit_operand* operands, size_t count) {
  constexpr size_t kMostOperands = 64;
  if (count > kMostOperands) refuse("count is {}, but the most is {}", count, kMostOperands);
  OperandList list;
  for (const tilejit_operand& operand :
       std::span(count == 0 ? nullptr : given(operands, "operands"), count)) {
    const std::string_view name = given(operand.name, "an operand's name");
    list.push_back({name, with_context(name, [&] { return value_of(operand); })});
  }
  return list;
}

}  // namespace
}  // namespace tilejit::c

using tilejit::c::cleared;
using tilejit::c::copy_of;
using tilejit::c::given;
using tilejit::c::status_of;

const char* tilejit_last_error() { return tilejit::c::last_message; }

const char* tilejit_version() { return TILEJIT_VERSION; }

void tilejit_free(char* text) { std::free(text); }

tilejit_status tilejit_runtime_create(const char* options, tilejit_log log, void* user,
                                      tilejit_runtime** runtime) {
  return status_of([&] {
    tilejit_runtime*& made = cleared(runtime, "runtime");
    tilejit::RuntimeOptions chosen = tilejit::c::runtime_options(tilejit::c::object_of(options));
    if (log != nullptr) {
      chosen.log = [log, user](tilejit::LogLevel level, std::string_view message) {
        log(user, static_cast<tilejit_log_level>(level), std::string(message).c_str());
      };
    }
    made = new tilejit_runtime{tilejit::Runtime(chosen),
                               tilejit::cache_settings(chosen).on_miss == tilejit::OnMiss::compile};
  });
}

void tilejit_runtime_destroy(tilejit_runtime* runtime) { delete runtime; }

tilejit_status tilejit_supports(const tilejit_runtime* runtime, const char* problem) {
  return status_of([&] {
    const auto stated = tilejit::Problem::from_json(given(problem, "problem"));
    if (const auto reason = given(runtime, "runtime")->runtime.why_unsupported(stated))
      tilejit::refuse("{}", *reason);
  });
}

tilejit_status tilejit_counter(const tilejit_runtime* runtime, const char* name, double* value) {
  return status_of([&] {
    double& found = cleared(value, "value");
    const tilejit::Counters counters = given(runtime, "runtime")->runtime.counters();
    const tilejit::Json all = {{"compiles", counters.compiles},
                               {"hits", counters.hits},
                               {"loads", counters.loads},
                               {"compile_seconds", counters.compile_seconds}};
    if (!all.contains(given(name, "name"))) {
      tilejit::refuse("name is {}, but must be compiles, hits, loads or compile_seconds",
                      tilejit::quote(name));
    }
    found = all[name];
  });
}

tilejit_status tilejit_model_manifest(const char* path, const char* options, char** manifest) {
  return status_of([&] {
    char*& text = cleared(manifest, "manifest");
    const tilejit::ModelOptions serving = tilejit::c::model_options(tilejit::c::object_of(options));
    text = copy_of(tilejit::Manifest::from_model(given(path, "path"), serving).json());
  });
}

tilejit_status tilejit_packed_format(const char* quantization_config, const char* module,
                                     char** keys) {
  return status_of([&] {
    char*& text = cleared(keys, "keys");
    const tilejit::model::Quantisation stated = tilejit::model::read_packed_format(
        given(quantization_config, "quantization_config"), module == nullptr ? "" : module);
    text = copy_of(tilejit::to_text(
        {{"format", stated.weights->name}, {"checkpoint", tilejit::name_of(stated.checkpoint)}}));
  });
}

tilejit_status tilejit_packed_bytes(const char* format, int32_t dtype, int64_t n, int64_t k,
                                    int64_t* bytes) {
  return status_of([&] {
    int64_t& size = cleared(bytes, "bytes");
    size = tilejit::packed_bytes(given(format, "format"), tilejit::c::dtype_of(dtype), n, k);
  });
}

tilejit_status tilejit_warm(const tilejit_runtime* runtime, const char* manifest, char** report) {
  return status_of([&] {
    if (report != nullptr) *report = nullptr;
    const tilejit::WarmReport done =
        given(runtime, "runtime")->runtime.warm(tilejit::c::manifest_of(manifest));
    if (report != nullptr) *report = copy_of(tilejit::to_text(tilejit::to_json(done)));
    tilejit::c::refuse_any(done.failures);
  });
}

tilejit_status tilejit_preload(const tilejit_runtime* runtime, const char* manifest,
                               char** report) {
  return status_of([&] {
    if (report != nullptr) *report = nullptr;
    const tilejit::PreloadReport done =
        given(runtime, "runtime")->runtime.preload(tilejit::c::manifest_of(manifest));
    const std::string missing = tilejit::Manifest{done.missing}.json();
    if (report != nullptr) {
      *report = copy_of(tilejit::to_text(
          {{"missing", tilejit::parse_json(missing)["problems"]}, {"failures", done.failures}}));
    }
    tilejit::c::refuse_any(done.failures);
    if (!done.missing.empty() && !runtime->may_compile) {
      tilejit::fail(tilejit::ErrorCode::not_cached,
                    "compiling is off, and the cache lacks kernels for these problems; warm them "
                    "with this release for this GPU\n{}",
                    missing);
    }
  });
}

tilejit_status tilejit_tune(const tilejit_runtime* runtime, const char* manifest,
                            const char* options, char** report) {
  return status_of([&] {
    if (report != nullptr) *report = nullptr;
    const tilejit::TuneReport done =
        given(runtime, "runtime")
            ->runtime.tune(tilejit::c::manifest_of(manifest),
                           tilejit::c::tune_options(tilejit::c::object_of(options)));
    if (report != nullptr) *report = copy_of(tilejit::to_text(tilejit::to_json(done)));
    tilejit::c::refuse_any(done.failures);
  });
}

tilejit_status tilejit_plan_create(const tilejit_runtime* runtime, const char* problem,
                                   tilejit_plan** plan) {
  return status_of([&] {
    tilejit_plan*& made = cleared(plan, "plan");
    const auto stated = tilejit::Problem::from_json(given(problem, "problem"));
    made = new tilejit_plan{given(runtime, "runtime")->runtime.plan(stated)};
  });
}

void tilejit_plan_destroy(tilejit_plan* plan) { delete plan; }

tilejit_status tilejit_plan_prepare(const tilejit_plan* plan) {
  return status_of([&] { given(plan, "plan")->plan.prepare(); });
}

tilejit_status tilejit_plan_workspace_bytes(const tilejit_plan* plan,
                                            const tilejit_operand* operands, size_t count,
                                            int64_t* bytes) {
  return status_of([&] {
    int64_t& needed = cleared(bytes, "bytes");
    const auto list = tilejit::c::operands_of(operands, count);
    needed = given(plan, "plan")->plan.workspace_bytes(tilejit::Operands(list.data(), list.size()));
  });
}

tilejit_status tilejit_plan_run(const tilejit_plan* plan, const tilejit_operand* operands,
                                size_t count, void* stream, int32_t sm_budget, uint32_t flags) {
  return status_of([&] {
    if ((flags & ~(TILEJIT_NO_OVERLAP | TILEJIT_CONSTANT_WEIGHTS)) != 0)
      tilejit::refuse("flags is {:#x}, which has a bit that this release does not know", flags);
    const auto list = tilejit::c::operands_of(operands, count);
    given(plan, "plan")
        ->plan.run(tilejit::Operands(list.data(), list.size()),
                   static_cast<tilejit::Stream>(stream),
                   {.sm_budget = sm_budget,
                    .overlap = (flags & TILEJIT_NO_OVERLAP) == 0,
                    .constant_weights = (flags & TILEJIT_CONSTANT_WEIGHTS) != 0});
  });
}
