#pragma once

#include "codegen/base/json.hpp"

namespace tilejit::verify {

/// Prints an object on standard output: as one line of JSON, or for people as indented `key value`
/// lines with a table for each list of objects.
void print_report(const Json& report, bool as_json);

/// Rounded to four significant digits, which is more than any timing here is good for.
double rounded(double value);

}  // namespace tilejit::verify
