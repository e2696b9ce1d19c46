#pragma once

#include "tilejit/error.hpp"
#include "tilejit/gemm.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/problem.hpp"
#include "tilejit/runtime.hpp"
#include "tilejit/tensor.hpp"
