# A user's project, which takes tilejit from an installed package or from a git URL.
cmake_minimum_required(VERSION 3.25)
project(engine LANGUAGES ${LANGUAGE})

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tilejit GIT_REPOSITORY "${GIT_URL}" GIT_TAG "${GIT_TAG}")
  FetchContent_MakeAvailable(tilejit)
else()
  find_package(tilejit 0.1 REQUIRED)
endif()

if(LANGUAGE STREQUAL "C")
  add_executable(engine engine.c)
else()
  add_executable(engine engine.cpp)
endif()
target_link_libraries(engine PRIVATE tilejit::tilejit)
