#include "codegen/ops/custom/program.hpp"

#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"
#include "codegen/emit/source_writer.hpp"

namespace tilejit::custom {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostHeaders = 4096;
constexpr size_t kMostBytes = 64 << 20;

class Reader {
 public:
  Reader(const Custom& kernel, ReadFile read) : kernel_(kernel), read_(read) {}

  Header code(std::string_view key, const std::string& text, const fs::path& file) {
    if (file.empty()) return {std::string(key), with_includes_renamed(text, {})};
    const std::optional<std::string> found = read_(file);
    if (!found) refuse("custom: {}_file is {:?}, but there is no such file", key, file.string());
    return {file.filename(), with_includes_renamed(*found, file.parent_path())};
  }

  std::vector<Header> headers() && {
    // Renaming one header's includes may add more.
    for (size_t i = 0; i < headers_.size(); ++i) {
      std::string text =
          with_includes_renamed(std::string(headers_[i].text), fs::path(folders_[i]));
      headers_[i].text = std::move(text);
    }
    return std::move(headers_);
  }

 private:
  /// `folder` is that of the text's file, if it has one.
  std::string with_includes_renamed(const std::string& text,
                                    const std::optional<fs::path>& folder) {
    std::string renamed;
    for (const llvm::StringRef line : llvm::split(text, '\n')) {
      llvm::StringRef rest = line.ltrim();
      const auto take = [&](llvm::StringRef token) {
        rest = rest.ltrim();
        return rest.consume_front(token);
      };
      std::string name;
      if (take("#") && take("include") && (take("\"") || take("<"))) {
        const bool is_quoted = rest.data()[-1] == '"';
        const auto [wanted, after] = rest.split(is_quoted ? '"' : '>');
        name = find(wanted.str(), is_quoted ? folder : std::nullopt);
        rest = after;
      }
      renamed += name.empty() ? line.str() : fmt::format("#include \"{}\"{}", name, rest.str());
      renamed += '\n';
    }
    return renamed;
  }

  /// The header's own name, or nothing if it is in no folder.
  std::string find(const std::string& wanted, const std::optional<fs::path>& beside) {
    std::vector<fs::path> folders = kernel_.include_dirs;
    if (beside) folders.insert(folders.begin(), *beside);
    for (const fs::path& folder : folders) {
      const fs::path path = (folder / wanted).lexically_normal();
      if (const auto known = names_.find(path); known != names_.end()) return known->second;
      if (std::optional<std::string> text = read_(path)) return add(path, std::move(*text));
    }
    return "";
  }

  std::string add(const fs::path& path, std::string text) {
    bytes_ += text.size();
    if (headers_.size() == kMostHeaders || bytes_ > kMostBytes) {
      refuse("custom: {} includes over {} files or {} MiB", kernel_.name, kMostHeaders,
             kMostBytes >> 20);
    }
    // The "./" keeps an include that was not found from finding this one.
    const std::string file = "./" + as_file_name(path.filename().string());
    std::string name = file;
    for (int i = 2; !taken_.insert(name).second; ++i) name = fmt::format("{} ({})", file, i);
    headers_.push_back({name, std::move(text)});
    folders_.push_back(path.parent_path());
    return names_[path] = name;
  }

  const Custom& kernel_;
  ReadFile read_;
  std::vector<Header> headers_;
  std::vector<fs::path> folders_;
  std::map<fs::path, std::string> names_;
  std::set<std::string> taken_;
  size_t bytes_ = 0;
};

}  // namespace

Program read_program(const Custom& kernel, ReadFile read) {
  Reader reader(kernel, read);
  Program program = {reader.code("source", kernel.source, kernel.source_file),
                     reader.code("body", kernel.body, kernel.body_file)};
  program.headers = std::move(reader).headers();
  return program;
}

}  // namespace tilejit::custom
