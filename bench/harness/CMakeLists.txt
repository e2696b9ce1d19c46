tilejit_library(tilejit_harness tilejit_runtime)
tilejit_embed(tilejit_harness harness_files "${CMAKE_CURRENT_SOURCE_DIR}/kernels")
