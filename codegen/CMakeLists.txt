tilejit_library(tilejit_codegen
  tilejit_templates tilejit_llvm fmt::fmt-header-only nlohmann_json::nlohmann_json)
