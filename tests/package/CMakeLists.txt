# The programs in consumer/ are built outside the tree by the tests, and here for warnings and lint.
foreach(language c cpp)
  add_library(engine_${language} OBJECT consumer/engine.${language})
  target_link_libraries(engine_${language} PRIVATE tilejit::tilejit tilejit_settings)
endforeach()

set(tests FindPackageFromC FindPackageFromCxx PkgConfig FetchContent InstalledFiles)

find_library(TILEJIT_NVRTC_LIBRARY nvrtc HINTS "${TILEJIT_CUDA_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
find_library(TILEJIT_SHARED_LLVM LLVM HINTS "${llvm_library_dir}")
if(TILEJIT_NVRTC_LIBRARY AND TILEJIT_SHARED_LLVM)
  add_executable(crowded_host crowded_host.cpp)
  target_include_directories(crowded_host SYSTEM PRIVATE
    "${TILEJIT_CUDA_INCLUDE_DIR}" "${llvm_include_dir}")
  target_link_libraries(crowded_host PRIVATE tilejit::tilejit tilejit_settings spdlog::spdlog
    "${TILEJIT_NVRTC_LIBRARY}" "${TILEJIT_SHARED_LLVM}")
  target_compile_options(crowded_host PRIVATE -O0)
  list(APPEND tests AHostWithItsOwnLibraries)
endif()

foreach(test IN LISTS tests)
  add_test(NAME package.${test}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${test} "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(package.${test} PROPERTIES LABELS package TIMEOUT 900)
endforeach()
