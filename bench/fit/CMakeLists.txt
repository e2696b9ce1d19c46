add_library(tilejit_fitter STATIC constants_file.cpp fitter.cpp timings.cpp)
target_link_libraries(tilejit_fitter PUBLIC tilejit_verify)
target_compile_options(tilejit_fitter PRIVATE -O1)

add_executable(tilejit-fit EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(tilejit-fit PRIVATE tilejit_fitter)
