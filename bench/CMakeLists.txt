find_library(TILEJIT_CUBLASLT cublasLt HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
find_library(TILEJIT_CUDART cudart HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
find_program(TILEJIT_NVCC nvcc HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/../bin")
if(NOT TILEJIT_CUBLASLT OR NOT TILEJIT_CUDART OR NOT TILEJIT_NVCC)
  message(STATUS "cuBLASLt, the CUDA runtime or nvcc was not found, so tilejit-bench is not built")
  return()
endif()
add_custom_command(OUTPUT cub.o
  COMMAND "${TILEJIT_NVCC}" -O3 -std=c++17 -arch=sm_90 -gencode arch=compute_80,code=compute_80
          -Xcompiler -fPIC -I "${PROJECT_SOURCE_DIR}" -c "${CMAKE_CURRENT_SOURCE_DIR}/cub.cu" -o cub.o
  DEPENDS cub.cu cub.hpp VERBATIM)
set_source_files_properties(allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB suites CONFIGURE_DEPENDS *_suite.cpp *_suites.cpp)
add_executable(tilejit-bench main.cpp allocations.cpp cub.o cublaslt.cpp gemm_contest.cpp
  gemm_peers.cpp turns.cpp warm_up.cpp ${suites})
target_link_libraries(tilejit-bench PRIVATE tilejit_verify CLI11::CLI11
  "${TILEJIT_CUBLASLT}" "${TILEJIT_CUDART}")
target_compile_options(tilejit-bench PRIVATE -O1)  # What it times is in the library or on the GPU.
