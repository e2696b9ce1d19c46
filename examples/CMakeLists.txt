# The examples link the shared library, as a user's program does. They take their memory from the
# CUDA runtime, which tilejit itself never needs.
find_library(TILEJIT_CUDART cudart HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
if(NOT TILEJIT_CUDART)
  message(STATUS "The CUDA runtime was not found, so the examples are not built")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} "${source}")
  target_include_directories(example_${name} SYSTEM PRIVATE "${TILEJIT_CUDA_INCLUDE_DIR}")
  target_compile_definitions(example_${name} PRIVATE KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
  target_link_libraries(example_${name} PRIVATE tilejit::tilejit tilejit_settings "${TILEJIT_CUDART}")
endforeach()

target_link_libraries(example_generate PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11)
target_compile_options(example_generate PRIVATE -O0)  # Its steps are replays of a graph.
