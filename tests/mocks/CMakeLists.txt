# Stand-ins for machines that the tests cannot have, and a small program to run on them.
foreach(mock driver nvrtc faults)
  add_library(mock_${mock} MODULE ${mock}.cpp)
  target_link_libraries(mock_${mock} PRIVATE tilejit_settings ${CMAKE_DL_LIBS})
  target_include_directories(mock_${mock} SYSTEM PRIVATE "${TILEJIT_CUDA_INCLUDE_DIR}")
  set_target_properties(mock_${mock} PROPERTIES
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_link_options(mock_nvrtc PRIVATE LINKER:-soname,libnvrtc.so.12)
target_link_options(mock_driver PRIVATE LINKER:-soname,libcuda.so.1)

add_executable(cache_client client.cpp)
target_link_libraries(cache_client PRIVATE tilejit_runtime)
target_compile_options(cache_client PRIVATE -O0)
set_target_properties(cache_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(tilejit_mocks INTERFACE)
target_compile_definitions(tilejit_mocks INTERFACE TILEJIT_MOCKS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(tilejit_mocks mock_driver mock_nvrtc mock_faults cache_client)
