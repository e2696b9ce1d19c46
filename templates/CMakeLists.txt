add_library(tilejit_templates STATIC)
target_link_libraries(tilejit_templates PUBLIC tilejit_settings)
tilejit_embed(tilejit_templates template_files "${CMAKE_CURRENT_SOURCE_DIR}")
