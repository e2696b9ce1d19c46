find_package(GTest REQUIRED)
include(GoogleTest)

# One program for each folder here. It links only what that folder may use.
function(tilejit_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE GTest::gmock_main ${ARGN})
  target_compile_definitions(${folder}_tests PRIVATE
    TILEJIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_compile_options(${folder}_tests PRIVATE -O0)  # Halves the build's time.
  gtest_discover_tests(${folder}_tests TEST_PREFIX "${folder}." DISCOVERY_MODE PRE_TEST
    PROPERTIES LABELS ${folder} TIMEOUT 600
               ENVIRONMENT "TILEJIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cubins")
endfunction()

tilejit_tests(codegen tilejit_codegen)
tilejit_tests(cache tilejit_cache)
tilejit_tests(runtime tilejit_runtime)

tilejit_tests(cli nlohmann_json::nlohmann_json tilejit_settings)
target_compile_definitions(cli_tests PRIVATE TILEJIT_COMMAND="$<TARGET_FILE:tilejit_cli>")
add_dependencies(cli_tests tilejit_cli)

tilejit_tests(gpu tilejit_harness)
target_sources(gpu_tests PRIVATE "${PROJECT_SOURCE_DIR}/bench/allocations.cpp")
target_compile_options(gpu_tests PRIVATE -O1)  # They compare large arrays.
