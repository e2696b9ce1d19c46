# The Python package has the commands too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(tilejit_commands STATIC ${sources})
target_link_libraries(tilejit_commands PUBLIC tilejit_verify PRIVATE CLI11::CLI11)
target_compile_options(tilejit_commands PRIVATE -O1)  # It does little, and optimising CLI11 is slow.

add_executable(tilejit_cli main.cpp)
set_target_properties(tilejit_cli PROPERTIES OUTPUT_NAME tilejit)
target_link_libraries(tilejit_cli PRIVATE tilejit_commands)
