file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilejit_cli ${sources})
set_target_properties(tilejit_cli PROPERTIES OUTPUT_NAME tilejit)
target_link_libraries(tilejit_cli PRIVATE tilejit_harness CLI11::CLI11)
