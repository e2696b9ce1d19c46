add_subdirectory(harness)

add_executable(tilejit-calibrate calibrate.cpp)
target_link_libraries(tilejit-calibrate PRIVATE tilejit_harness)

find_library(TILEJIT_CUBLASLT cublasLt HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
if(NOT TILEJIT_CUBLASLT)
  message(STATUS "cuBLASLt was not found, so tilejit-bench is not built")
  return()
endif()
file(GLOB suites CONFIGURE_DEPENDS *_suite.cpp *_suites.cpp)
add_executable(tilejit-bench main.cpp allocations.cpp cublaslt.cpp turns.cpp warm_up.cpp ${suites})
target_link_libraries(tilejit-bench PRIVATE tilejit_harness CLI11::CLI11 "${TILEJIT_CUBLASLT}")
