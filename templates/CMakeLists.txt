add_library(tilejit_templates STATIC)
target_link_libraries(tilejit_templates PUBLIC tilejit_settings)
# The host includes a few templates too, and they include each other from this folder.
target_include_directories(tilejit_templates PUBLIC .)
tilejit_embed(tilejit_templates template_files "${CMAKE_CURRENT_SOURCE_DIR}")
