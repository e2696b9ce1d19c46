tilejit_library(tilejit_models tilejit_codegen)
target_include_directories(tilejit_models SYSTEM PRIVATE "${TILEJIT_PCRE2_INCLUDE_DIR}")
target_link_libraries(tilejit_models PRIVATE "${TILEJIT_PCRE2_LIBRARY}")
