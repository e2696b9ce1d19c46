#pragma once

// A reader for each kind of `quantization_config`. Each refuses a value by naming its key.

#include "models/config.hpp"
#include "models/scheme.hpp"

namespace tilejit::model {

Scheme read_fp8(const Config& quantisation);
Scheme read_fbgemm_fp8(const Config& quantisation);
Scheme read_mxfp4(const Config& quantisation);
Scheme read_compressed_tensors(const Config& quantisation);
Scheme read_gptq(const Config& quantisation);
Scheme read_awq(const Config& quantisation);

/// It also reads the `quantization` object of an `hf_quant_config.json`.
Scheme read_modelopt(const Config& quantisation);

}  // namespace tilejit::model
