#pragma once

// A layer's activation, and the epilogue that it becomes.

#include <string>

#include "tilejit/moe.hpp"

namespace tilejit::moe {

void check_activation(const Moe& problem);

/// For a checked problem. It allocates nothing.
bool has_gate(const Moe& problem);

/// The activation as an epilogue of the first GEMM. Any biases are its operands `gate_bias` and
/// `up_bias`.
std::string epilogue_of(const Moe& problem);

}  // namespace tilejit::moe
