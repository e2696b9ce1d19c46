# Run as a script: writes OUTPUT, a C++ file whose FUNCTION returns every .cuh file under FOLDER.
file(GLOB_RECURSE paths RELATIVE "${FOLDER}" "${FOLDER}/*.cuh")
set(entries "")
foreach(path IN LISTS paths)
  file(READ "${FOLDER}/${path}" text)
  string(APPEND entries "      {\"${path}\", R\"template(${text})template\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"templates/templates.hpp\"

namespace tilejit {
std::span<const TemplateFile> ${FUNCTION}() {
  static constexpr TemplateFile kFiles[] = {
${entries}  };
  return kFiles;
}
}
")
