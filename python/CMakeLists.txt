find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

# The extension holds all of tilejit, and exports none of it.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_STATIC STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tilejit
  ${sources})
target_link_libraries(_native PRIVATE tilejit_commands)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(_native PRIVATE TILEJIT_VERSION="${PROJECT_VERSION}")
install(TARGETS _native LIBRARY DESTINATION tilejit COMPONENT python EXCLUDE_FROM_ALL)
