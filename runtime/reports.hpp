#pragma once

// Reports as the command and the C interface give them.

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/base/json.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {

inline Json to_json(const WarmReport& report) {
  return {{"kernels", report.kernels},
          {"compiled", report.compiled},
          {"cached", report.cached},
          {"seconds", std::round(report.seconds * 1000) / 1000},
          {"failures", report.failures}};
}

inline Json to_json(const TuneReport& report) {
  return {{"timed", report.timed},
          {"improved", report.improved},
          {"known", report.known},
          {"remaining", report.remaining},
          {"seconds", std::round(report.seconds * 1000) / 1000},
          {"failures", report.failures}};
}

}  // namespace tilejit
