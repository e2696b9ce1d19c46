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
tilejit_tests(models tilejit_models)
tilejit_tests(cache tilejit_cache)
tilejit_tests(runtime tilejit_runtime)
tilejit_tests(bench tilejit_fitter)

tilejit_tests(cli nlohmann_json::nlohmann_json tilejit_settings)
target_compile_definitions(cli_tests PRIVATE TILEJIT_COMMAND="$<TARGET_FILE:tilejit_cli>")
add_dependencies(cli_tests tilejit_cli)

tilejit_tests(gpu tilejit_verify)
target_sources(gpu_tests PRIVATE "${PROJECT_SOURCE_DIR}/bench/allocations.cpp")
set_source_files_properties("${PROJECT_SOURCE_DIR}/bench/allocations.cpp"
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(gpu_tests PRIVATE -Og)  # They compare large arrays.

# The fuzz tests get their own copy of codegen/, under ASan and UBSan. As one unoptimised
# translation unit it is cheap to build. The linter has seen that code already.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
get_target_property(codegen_sources tilejit_codegen SOURCES)
get_target_property(codegen_libraries tilejit_codegen LINK_LIBRARIES)
add_library(sanitized_codegen OBJECT ${codegen_sources})
set_target_properties(sanitized_codegen PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(sanitized_codegen PUBLIC ${codegen_libraries})
target_compile_options(sanitized_codegen PUBLIC ${sanitizers} -O0 -UNDEBUG -D_GLIBCXX_ASSERTIONS)
# Older ASan runtimes crash at random where a kernel gives position-independent programs 32 bits of
# address randomisation.
target_link_options(sanitized_codegen PUBLIC ${sanitizers} -no-pie)
tilejit_tests(fuzz sanitized_codegen)

add_subdirectory(mocks)
target_link_libraries(runtime_tests PRIVATE tilejit_mocks)
target_link_libraries(cli_tests PRIVATE tilejit_mocks)

# The sanitizer of older compilers cannot start where addresses are widely randomised.
execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_failed OUTPUT_QUIET ERROR_QUIET)
if(NOT setarch_failed)
  set(CMAKE_CROSSCOMPILING_EMULATOR setarch -R)
endif()

# The code that threads share is compiled again, as one unit, under ThreadSanitizer. The linker takes
# only the rest from the libraries.
tilejit_tests(threads tilejit_runtime tilejit_mocks)
set(gemm ../codegen/ops/gemm)
target_sources(threads_tests PRIVATE
  ../cache/file_lock.cpp ../cache/prune.cpp ../cache/store.cpp
  ../runtime/dispatcher.cpp ../runtime/engine.cpp ../runtime/ops.cpp ../runtime/parallel.cpp
  ../runtime/recorder.cpp ../runtime/runtime.cpp
  ${gemm}/op.cpp ${gemm}/composed/split_k.cpp
  ${gemm}/select/catalog.cpp ${gemm}/select/kernels.cpp ${gemm}/select/selector.cpp)
target_compile_definitions(threads_tests PRIVATE TILEJIT_VERSION="${PROJECT_VERSION}")
set_target_properties(threads_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(threads_tests PRIVATE -fsanitize=thread)
target_link_options(threads_tests PRIVATE -fsanitize=thread LINKER:--allow-multiple-definition)
unset(CMAKE_CROSSCOMPILING_EMULATOR)

add_subdirectory(package)

add_executable(emit_kernels EXCLUDE_FROM_ALL lint/emit_kernels.cpp)
target_link_libraries(emit_kernels PRIVATE tilejit_runtime)
target_compile_options(emit_kernels PRIVATE -O0)
