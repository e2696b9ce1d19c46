#pragma once

/// Marks the names that the shared library exports. Everything else in it is hidden.
#define TILEJIT_API __attribute__((visibility("default")))
