// The C interface. Problems, options and reports are JSON, so every op goes through the same few
// functions. docs/embedding.md is its manual.
//
// Every function is thread-safe. Text is UTF-8 and ends in a zero. An output parameter is set to
// null or zero on failure, unless it says otherwise.

#ifndef TILEJIT_TILEJIT_H
#define TILEJIT_TILEJIT_H

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C.
#include <stddef.h>
#include <stdint.h>

#include "tilejit/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tilejit_status {
  TILEJIT_OK = 0,
  TILEJIT_INVALID_ARGUMENT = 1,  ///< The input breaks a rule. Nothing was launched.
  TILEJIT_UNAVAILABLE = 2,       ///< The driver, a GPU or NVRTC is missing or too old.
  TILEJIT_COMPILE_FAILED = 3,
  TILEJIT_DRIVER_FAILED = 4,
  TILEJIT_NOT_CACHED = 5,   ///< Compiling is off. The message holds the manifest entry to add.
  TILEJIT_HOST_FAILED = 6,  ///< Such as running out of host memory or threads.
} tilejit_status;

/// The message of this thread's last failure. It is valid until the next one.
TILEJIT_API const char* tilejit_last_error(void);

/// Such as "0.1.0".
TILEJIT_API const char* tilejit_version(void);

/// Frees text that a function has returned through a `char**`.
TILEJIT_API void tilejit_free(char* text);

// ---- The runtime ----

typedef struct tilejit_runtime tilejit_runtime;

typedef enum tilejit_log_level {
  TILEJIT_LOG_DEBUG = 0,
  TILEJIT_LOG_INFO = 1,
  TILEJIT_LOG_WARNING = 2,
} tilejit_log_level;

/// Called from any thread, but one call at a time, while the runtime or any plan of it lives. It
/// must not call the runtime.
typedef void (*tilejit_log)(void* user, tilejit_log_level level, const char* message);

/// `options` is null, or an object such as `{"cache_dir":"cache","on_miss":"fail"}` with the keys
/// of C++'s `RuntimeOptions`. `log` may be null.
TILEJIT_API tilejit_status tilejit_runtime_create(const char* options, tilejit_log log, void* user,
                                                  tilejit_runtime** runtime);

/// Its plans, queued work and captured graphs stay valid.
TILEJIT_API void tilejit_runtime_destroy(tilejit_runtime* runtime);

/// `TILEJIT_OK` if the runtime's target can do the problem. Otherwise the last error says why not.
/// It compiles nothing, and needs no GPU.
TILEJIT_API tilejit_status tilejit_supports(const tilejit_runtime* runtime, const char* problem);

/// `name` is "compiles", "hits", "loads" or "compile_seconds".
TILEJIT_API tilejit_status tilejit_counter(const tilejit_runtime* runtime, const char* name,
                                           double* value);

// ---- Warm-up ----

/// The manifest of a Hugging Face `config.json` or its folder. `options` is null, or an object such
/// as `{"tp":2,"max_tokens":16384,"layout":"engine","weight_only":false,"dtype":"bf16"}`. If the
/// model's sizes are not known, the manifest covers every size, and says so in its `notes`.
TILEJIT_API tilejit_status tilejit_model_manifest(const char* path, const char* options,
                                                  char** manifest);

/// Compiles into the cache, with no GPU. `manifest` is JSON, or else the path of a file of it. A
/// bad problem fails the call once the rest are done. `report` may be null, and is set in that case
/// too.
TILEJIT_API tilejit_status tilejit_warm(const tilejit_runtime* runtime, const char* manifest,
                                        char** report);

/// Loads into the current context, with the arguments of `tilejit_warm`. With compiling off, a
/// kernel that the cache lacks is `TILEJIT_NOT_CACHED`.
TILEJIT_API tilejit_status tilejit_preload(const tilejit_runtime* runtime, const char* manifest,
                                           char** report);

/// Times candidates on the current GPU, and keeps records with the cache. `options` is null, or an
/// object such as `{"seconds":60,"candidates":8,"constant_weights":true}`. The rest is as for
/// `tilejit_warm`.
TILEJIT_API tilejit_status tilejit_tune(const tilejit_runtime* runtime, const char* manifest,
                                        const char* options, char** report);

// ---- Plans ----

typedef struct tilejit_plan tilejit_plan;

typedef enum tilejit_dtype {
  TILEJIT_BF16 = 0,
  TILEJIT_F16 = 1,
  TILEJIT_F32 = 2,
  TILEJIT_F64 = 3,
  TILEJIT_E4M3 = 4,
  TILEJIT_E5M2 = 5,
  TILEJIT_I8 = 6,
  TILEJIT_I16 = 7,
  TILEJIT_I32 = 8,
  TILEJIT_I64 = 9,
  TILEJIT_I128 = 10,
  TILEJIT_U8 = 11,
  TILEJIT_U16 = 12,
  TILEJIT_U32 = 13,
  TILEJIT_U64 = 14,
  TILEJIT_U128 = 15,
  TILEJIT_BOOL = 16,
  TILEJIT_CHAR = 17,
  TILEJIT_COMPLEX_BF16 = 18,
  TILEJIT_COMPLEX_F16 = 19,
  TILEJIT_COMPLEX_F32 = 20,
  TILEJIT_COMPLEX_F64 = 21,
} tilejit_dtype;

/// The `rank` of an operand that is a number.
#define TILEJIT_NUMBER (-1)

/// One argument of a call, under the name that its op gives it: a tensor in device memory, or a
/// number in host memory. A number is an i32, i64, i128, u32, u64, u128, f32, f64 or complex_f64,
/// and the op converts it.
typedef struct tilejit_operand {
  const char* name;
  const void* data;
  int32_t dtype;           ///< A `tilejit_dtype`.
  int32_t rank;            ///< 0 to 8, or `TILEJIT_NUMBER`.
  const int64_t* extents;  ///< Outermost first.
  const int64_t* strides;  ///< In elements. Null for a packed tensor.
} tilejit_operand;

/// Flags of a launch; see C++'s `LaunchOptions`.
#define TILEJIT_NO_OVERLAP 1U
#define TILEJIT_CONSTANT_WEIGHTS 2U

/// `problem` is such as `{"op":"gemm","m":"1..8192","n":4096,"k":4096,"dtype":"bf16"}`.
TILEJIT_API tilejit_status tilejit_plan_create(const tilejit_runtime* runtime, const char* problem,
                                               tilejit_plan** plan);

TILEJIT_API void tilejit_plan_destroy(tilejit_plan* plan);

/// Loads every kernel for the problem's sizes into the current context. Calls of those sizes then
/// never compile, load or wait, and allocate only a workspace that they need and are not given.
TILEJIT_API tilejit_status tilejit_plan_prepare(const tilejit_plan* plan);

/// The size of the operand "workspace" for operands of these shapes, dtypes, strides and alignment.
TILEJIT_API tilejit_status tilejit_plan_workspace_bytes(const tilejit_plan* plan,
                                                        const tilejit_operand* operands,
                                                        size_t count, int64_t* bytes);

/// Queues the work on `stream`, a `cudaStream_t` or `CUstream`. An `sm_budget` of 0 is no limit.
TILEJIT_API tilejit_status tilejit_plan_run(const tilejit_plan* plan,
                                            const tilejit_operand* operands, size_t count,
                                            void* stream, int32_t sm_budget, uint32_t flags);

// ---- Packed weights ----

/// The keys of a "pack" problem that a checkpoint's `quantization_config`, or its
/// `hf_quant_config.json`, gives: such as `{"format":"int4_g128","checkpoint":"gptq"}`. `module` is
/// the layer's full name. It may be null unless the config has several formats.
TILEJIT_API tilejit_status tilejit_packed_format(const char* quantization_config,
                                                 const char* module, char** keys);

/// The size of one packed matrix. `dtype` is that of the activations, as a `tilejit_dtype`.
TILEJIT_API tilejit_status tilejit_packed_bytes(const char* format, int32_t dtype, int64_t n,
                                                int64_t k, int64_t* bytes);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming)

#endif
