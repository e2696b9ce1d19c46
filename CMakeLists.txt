cmake_minimum_required(VERSION 3.25)
project(tilejit VERSION 0.1.0 LANGUAGES CXX)

option(TILEJIT_BUILD_TOOLS "Build the command, the benchmarks and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TILEJIT_BUILD_TESTS "Build the tests, which need the tools" ${TILEJIT_BUILD_TOOLS})
option(TILEJIT_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Most of a build's time would otherwise go to reading the same headers for each small file.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# runtime → codegen → templates, and runtime → cache. Each folder's tests link only that folder and
# what it may use, so a call against an arrow does not link.
add_subdirectory(templates)
add_subdirectory(codegen)
add_subdirectory(cache)
add_subdirectory(runtime)

if(TILEJIT_BUILD_TOOLS)
  find_package(CLI11 REQUIRED)
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()
if(TILEJIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
