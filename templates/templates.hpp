#pragma once

#include <span>
#include <string_view>

namespace tilejit {

struct TemplateFile {
  std::string_view path;  ///< From this folder, as templates include each other.
  std::string_view text;
};

/// Every .cuh file under this folder, embedded at build time.
std::span<const TemplateFile> template_files();

}  // namespace tilejit
