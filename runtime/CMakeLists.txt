tilejit_library(tilejit_runtime tilejit_models tilejit_cache Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tilejit_runtime SYSTEM PUBLIC "${TILEJIT_CUDA_INCLUDE_DIR}")
target_compile_definitions(tilejit_runtime PRIVATE TILEJIT_VERSION="${PROJECT_VERSION}")

# Debian's spdlog::spdlog_header_only links the shared fmt, so only its headers are taken.
target_include_directories(tilejit_runtime SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tilejit_runtime PRIVATE SPDLOG_FMT_EXTERNAL)

# What users link: the core folders in one shared library that exports the public API alone.
add_library(tilejit SHARED $<TARGET_OBJECTS:tilejit_runtime> $<TARGET_OBJECTS:tilejit_codegen>)
add_library(tilejit::tilejit ALIAS tilejit)
# A project in C alone would not know the feature.
target_compile_features(tilejit PUBLIC $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(tilejit PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(tilejit PRIVATE tilejit_runtime)
target_link_options(tilejit PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# The C++ structs may gain members in any minor release.
set_target_properties(tilejit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
