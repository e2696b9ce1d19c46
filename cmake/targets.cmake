# What every target of this project is compiled with.
add_library(tilejit_settings INTERFACE)
target_compile_features(tilejit_settings INTERFACE cxx_std_20)
target_include_directories(tilejit_settings INTERFACE
  "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_options(tilejit_settings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${TILEJIT_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # Optimising, GCC 12 sees overlapping copies inside every `"text" + std::string`.
  target_compile_options(tilejit_settings INTERFACE -Wno-restrict)
endif()

# An internal library of the .cpp files under the current folder.
function(tilejit_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC tilejit_settings ${ARGN})
endfunction()

# Adds to a target the function that returns the text of every .cuh file under a folder.
function(tilejit_embed target function folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.cuh")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
  add_custom_command(OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DFUNCTION=${function}" "-DOUTPUT=${output}"
            -P "${script}"
    DEPENDS ${files} "${script}" VERBATIM)
  target_sources(${target} PRIVATE "${output}")
  set_source_files_properties("${output}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
