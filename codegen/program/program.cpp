#include "codegen/program/program.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <tuple>

#include "codegen/base/refuse.hpp"
#include "codegen/emit/source_writer.hpp"
#include "codegen/program/mentions.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostHeaders = 4096;
constexpr size_t kMostHeaderBytes = 64 << 20;

/// A file's text, which is read once however many paths lead to it.
struct Contents {
  Contents(std::string_view given, size_t number)
      : text(given.substr(given.starts_with("\xEF\xBB\xBF") ? 3 : 0)),
        guard(fmt::format("tilejit_once_{}", number)) {}

  std::string text;
  std::vector<Mention> mentions = mentions_in(text);
  std::string guard;  ///< The macro that stands for its `#pragma once`.
};

/// Where a file's own includes are looked for, which depends on the path by which it was reached.
struct Search {
  std::optional<fs::path> beside;
  std::optional<size_t> next_dir;  ///< Where `#include_next` starts among the include folders.
};

class Reader {
 public:
  Reader(std::string_view op, std::span<const fs::path> include_dirs, FindFile find)
      : op_(op), include_dirs_(include_dirs), find_(find) {}

  Header code(std::string_view key, const std::string& text, const fs::path& path) {
    if (path.empty()) return {std::string(key), rewritten(Contents(text, texts_++), {})};
    const std::optional<SourceFile>& file = look_up(path);
    if (!file) refuse("{}: {}_file is {:?}, but there is no such file", op_, key, path.string());
    return {path.filename(), rewritten(contents_of(*file), {file->folder, std::nullopt})};
  }

  std::vector<Header> headers() && {
    std::vector<Header> headers;
    // Rewriting one header may add more.
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const auto& [name, contents, search] = waiting_.front();
      headers.push_back({name, rewritten(*contents, search)});
    }
    return headers;
  }

 private:
  using Kind = Mention::Kind;

  struct Found {
    const SourceFile* file;
    Search search;
  };

  std::string rewritten(const Contents& contents, const Search& search) {
    const std::string& text = contents.text;
    std::string result;
    size_t done = 0;
    bool is_once = false;
    for (const Mention& mention : contents.mentions) {
      result.append(text, done, mention.begin - done);
      result += replacement(mention, contents, search);
      // Each line keeps its number.
      for (done = mention.begin; done < mention.end; ++done) {
        if (text[done] == '\n') result += " \\\n";
      }
      is_once = is_once || mention.kind == Kind::once || mention.kind == Kind::once_operator;
    }
    result.append(text, done);
    // The empty line is needed if the last line ends in a backslash.
    return is_once ? fmt::format("#ifndef {}\n#line 1\n{}\n\n#endif\n", contents.guard, result)
                   : result + '\n';
  }

  /// NVRTC opens an absolute path by itself, so no name that a user wrote may be left for it to
  /// look up. What cannot be followed becomes an error, which counts only if the compiler reaches
  /// it.
  std::string replacement(const Mention& mention, const Contents& contents, const Search& search) {
    switch (mention.kind) {
      case Kind::include:
        if (const std::optional<Found> found = resolve(mention, search))
          return fmt::format("include \"{}\"", header_name(*found));
        return fmt::format("error could not open source file \"{}\"", as_file_name(mention.name));
      case Kind::macro_include:
        return "error an include must spell out its file name, and cannot take it from a macro: ";
      case Kind::probe:
        return resolve(mention, search) ? "1" : "0";
      case Kind::has_include:
        return " ";  // What remains is the answer, in parentheses.
      case Kind::macro_probe:
        return "has_include_cannot_take_its_file_name_from_a_macro";
      case Kind::once:
        return "define " + contents.guard;
      case Kind::once_operator:
        break;
    }
    return "#define " + contents.guard;
  }

  /// Searches in GCC's order. Paths are never simplified here, since only the file system knows
  /// where `..` leads below a symbolic link.
  std::optional<Found> resolve(const Mention& mention, const Search& search) {
    const auto at = [&](const fs::path& path, std::optional<size_t> next_dir) {
      const std::optional<SourceFile>& file = look_up(path);
      return file ? std::optional(Found{&*file, {file->folder, next_dir}}) : std::nullopt;
    };
    const fs::path name = mention.name;
    if (name.is_absolute()) return at(name, std::nullopt);
    const std::optional<size_t> first_dir = mention.is_next ? search.next_dir : std::nullopt;
    if (mention.is_quoted && search.beside && !first_dir) {
      if (auto found = at(*search.beside / name, 0)) return found;
    }
    for (size_t dir = first_dir.value_or(0); dir < include_dirs_.size(); ++dir) {
      if (auto found = at(include_dirs_[dir] / name, dir + 1)) return found;
    }
    return std::nullopt;
  }

  const std::optional<SourceFile>& look_up(const fs::path& path) {
    const auto [known, is_new] = files_.try_emplace(path.native());
    if (is_new) known->second = find_(path);
    return known->second;
  }

  const Contents& contents_of(const SourceFile& file) {
    if (const auto known = contents_.find(file.id); known != contents_.end()) return known->second;
    return contents_.try_emplace(file.id, file.read(), texts_++).first->second;
  }

  /// A file is one header, unless it is reached by paths that could change what it includes.
  std::string header_name(const Found& found) {
    const Contents& contents = contents_of(*found.file);
    Search search = found.search;
    if (std::ranges::none_of(contents.mentions, &Mention::is_quoted)) search.beside.reset();
    if (std::ranges::none_of(contents.mentions, &Mention::is_next)) search.next_dir.reset();
    std::string& name = names_[{found.file->id, search.beside, search.next_dir}];
    if (!name.empty()) return name;

    bytes_ += contents.text.size();
    if (names_.size() > kMostHeaders || bytes_ > kMostHeaderBytes) {
      refuse("{}: the code includes over {} files or {} MiB", op_, kMostHeaders,
             kMostHeaderBytes >> 20);
    }
    // The "./" keeps it apart from "source.cu" and from NVRTC's own headers.
    const std::string file = "./" + as_file_name(found.file->name);
    const int count = ++namesakes_[file];
    name = count == 1 ? file : fmt::format("{} ({})", file, count);
    waiting_.emplace_back(name, &contents, search);
    return name;
  }

  std::string_view op_;
  std::span<const fs::path> include_dirs_;
  FindFile find_;
  std::map<std::string, std::optional<SourceFile>> files_;
  std::map<SourceFile::Id, Contents> contents_;
  std::map<std::tuple<SourceFile::Id, std::optional<fs::path>, std::optional<size_t>>, std::string>
      names_;
  std::map<std::string, int> namesakes_;
  std::deque<std::tuple<std::string, const Contents*, Search>> waiting_;
  size_t texts_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

std::string Program::contents() const {
  std::string texts = source.text + '\0' + body.text;
  for (const Header& header : headers) texts += '\0' + header.text;
  return texts;
}

Program read_program(std::string_view op, const StatedCode& code, FindFile find) {
  Reader reader(op, code.include_dirs, find);
  Program program = {reader.code("source", code.source, code.source_file),
                     reader.code("body", code.body, code.body_file)};
  program.headers = std::move(reader).headers();
  return program;
}

}  // namespace tilejit
