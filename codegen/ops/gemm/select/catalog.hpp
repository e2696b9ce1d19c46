#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "codegen/ops/conform/copies.hpp"
#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm {

/// Every pipeline. A call gets the first that has kernels for it and can read its inputs, so the
/// fastest comes first and the most tolerant last.
std::span<const Pipeline* const> pipelines();

/// Whether no pipeline has kernels for the variant that can read inputs at any alignment.
bool needs_aligned_inputs(const Variant& variant);

/// What it is worth to copy an input that is not aligned.
conform::Need::Worth worth_of_copy(const Variant& variant, bool is_weights);

/// If the variant has no kernels on the target, the GPU that it would need, for a message.
std::optional<std::string_view> gpu_needed_for(const Variant& variant, const Target& target);

using Catalog = std::vector<std::shared_ptr<const Kernel>>;

/// Every kernel that the selector may pick, pipeline by pipeline. It refuses a variant that has
/// none on the target. The reference stays valid for good.
const Catalog& catalog(const Variant& variant, const Target& target);

}  // namespace tilejit::gemm
