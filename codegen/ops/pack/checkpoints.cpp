#include "codegen/ops/pack/checkpoints.hpp"

#include "codegen/base/codec.hpp"

namespace tilejit::pack {
namespace {

constexpr StoredMatrix kBytes = {DType::u8};
constexpr StoredMatrix kFp8 = {DType::e4m3};
constexpr StoredMatrix kSignedBytes = {.dtype = DType::i8, .bias = 128};
constexpr StoredMatrix kWordsAcross = {DType::i32, StoredMatrix::columns};
constexpr StoredMatrix kWordsDown = {DType::i32, StoredMatrix::rows};
constexpr StoredMatrix kGptqCodes = {DType::i32, StoredMatrix::columns, true};
constexpr StoredMatrix kGptqZeros = {DType::i32, StoredMatrix::rows, true};
constexpr StoredMatrix kAwq = {DType::i32, StoredMatrix::rows, true, true};

/// GPTQ's first format stores each zero point less one. GPTQModel's writer subtracts from whole
/// words, so a zero point of 0 borrows from the next, and adding to whole words undoes that.
constexpr StoredMatrix kGptqZerosLessOne = {DType::i32, StoredMatrix::rows, true, false, 1};

constexpr std::array kConventions = {
    Convention{Checkpoint::gptq, kInt4, kGptqCodes, kGptqZerosLessOne},
    Convention{Checkpoint::gptq, kInt8, kGptqCodes, kGptqZerosLessOne},
    Convention{Checkpoint::gptq_v2, kInt4, kGptqCodes, kGptqZeros},
    Convention{Checkpoint::gptq_v2, kInt8, kGptqCodes, kGptqZeros},
    Convention{Checkpoint::awq, kInt4, kAwq, kAwq},
    Convention{Checkpoint::compressed_tensors, kInt4, kWordsAcross, kWordsDown},
    Convention{Checkpoint::compressed_tensors, kInt8, kWordsAcross, kWordsDown},
    Convention{.checkpoint = Checkpoint::compressed_tensors,
               .element = kE2m1,
               .codes = kBytes,
               .global_scales_divide = true},
    Convention{Checkpoint::compressed_tensors, kE4m3, kFp8},
    Convention{Checkpoint::modelopt, kInt8, kSignedBytes},
    Convention{Checkpoint::modelopt, kE2m1, kBytes},
    Convention{Checkpoint::modelopt, kE4m3, kFp8},
    Convention{.checkpoint = Checkpoint::gpt_oss,
               .element = kE2m1,
               .codes = kBytes,
               .codes_are_grouped = true},
    Convention{Checkpoint::fp8, kE4m3, kFp8},
};

}  // namespace

const Convention& convention_of(Checkpoint checkpoint, const Format& format) {
  for (const Convention& row : kConventions) {
    if (row.checkpoint == checkpoint && row.element == format.element &&
        (row.zero_points || !format.has_zero_points) &&
        !(row.codes_are_grouped && format.has_global_scale))
      return row;
  }
  refuse("pack: checkpoint is {}, which has no way to store the format {}", name_of(checkpoint),
         format.name);
}

}  // namespace tilejit::pack
