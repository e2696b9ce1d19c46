#include "runtime/launch.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include <llvm/ADT/SmallVector.h>

#include "codegen/base/refuse.hpp"
#include "runtime/context.hpp"

namespace tilejit {
namespace {

/// Converts a size in bytes to the driver's enum, in which 0 is none, 1 is `smallest` bytes, and
/// each later value doubles the size.
template <class Enum>
Enum mode_of(unsigned bytes, unsigned smallest) {
  return static_cast<Enum>(std::bit_width(bytes / smallest));
}

/// Checks a tensor map here, because the driver gives no reason when it refuses one.
void check(const TensorMapSpec& spec) {
  if (const auto reason = why_refused(spec)) refuse("tensor map: {}", *reason);
}

void encode_checked(const TensorMapSpec& spec, TensorMap& map) {
  if (const CUresult result = encode_unchecked(spec, map))
    fail_in_driver("cuTensorMapEncodeTiled", result);
}

}  // namespace

CUresult encode_unchecked(const TensorMapSpec& spec, TensorMap& map) {
  std::array<cuuint32_t, kMaxMapRank> box{};
  std::array<cuuint32_t, kMaxMapRank> element_strides{};
  std::ranges::copy(spec.box, box.begin());
  std::ranges::copy(spec.element_strides, element_strides.begin());
  return driver().encode_tensor_map.unchecked(
      reinterpret_cast<CUtensorMap*>(&map), static_cast<CUtensorMapDataType>(spec.dtype), spec.rank,
      const_cast<void*>(spec.address), reinterpret_cast<const cuuint64_t*>(spec.dims.data()),
      reinterpret_cast<const cuuint64_t*>(spec.strides.data()), box.data(), element_strides.data(),
      mode_of<CUtensorMapInterleave>(spec.interleave, 16),
      mode_of<CUtensorMapSwizzle>(spec.swizzle, 32),
      mode_of<CUtensorMapL2promotion>(spec.l2_promotion, 64),
      spec.nan_fill ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                    : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

TensorMap encode(const TensorMapSpec& map) {
  check(map);
  const ContextScope context(nullptr, map.address);
  TensorMap encoded{};
  encode_checked(map, encoded);
  return encoded;
}

void launch(CUkernel kernel, const Launch& launch, const Target& target, CUstream stream) {
  std::array<TensorMap, Launch::kMostMaps> maps;
  for (size_t i = 0; i < launch.maps.size(); ++i) {
    if (launch.maps[i].rank == 0) {
      maps.at(i) = {};
    } else {
      check(launch.maps[i]);
      encode_checked(launch.maps[i], maps.at(i));
    }
  }
  llvm::SmallVector<void*, Launch::kMostArguments> arguments;
  size_t next_map = 0;
  for (const void* argument : launch.arguments) {
    arguments.push_back(argument == nullptr ? &maps[next_map++] : const_cast<void*>(argument));
  }

  llvm::SmallVector<CUlaunchAttribute, 2> attributes;
  if (launch.overlap && target.can_overlap()) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes.back().value.programmaticStreamSerializationAllowed = 1;
  }
  if (launch.cluster > 1) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes.back().value.clusterDim = {static_cast<unsigned>(launch.cluster), 1, 1};
  }
  const CUlaunchConfig config = {.gridDimX = static_cast<unsigned>(launch.blocks),
                                 .gridDimY = static_cast<unsigned>(launch.blocks_y),
                                 .gridDimZ = static_cast<unsigned>(launch.blocks_z),
                                 .blockDimX = static_cast<unsigned>(launch.threads),
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes),
                                 .hStream = stream,
                                 .attrs = attributes.data(),
                                 .numAttrs = static_cast<unsigned>(attributes.size())};
  driver().launch(&config, reinterpret_cast<CUfunction>(kernel), arguments.data(), nullptr);
}

}  // namespace tilejit
