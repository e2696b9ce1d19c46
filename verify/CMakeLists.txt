tilejit_library(tilejit_verify tilejit_runtime)
tilejit_embed(tilejit_verify verify_files "${CMAKE_CURRENT_SOURCE_DIR}/kernels")
