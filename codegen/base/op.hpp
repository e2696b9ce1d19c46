#pragma once

// What the runtime knows of an op. A new op implements `Op` and `KernelSet` in a folder of its own;
// docs/extending.md has the steps.

#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>

#include "codegen/base/call.hpp"
#include "codegen/base/json.hpp"
#include "codegen/base/target.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/tensor.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {

/// A file that a user's source includes, under the name that the source gives it.
struct Header {
  std::string name;
  std::string text;
};

struct KernelSource {
  std::string name;
  std::string text;
  int max_shared_bytes = 0;  ///< The most dynamic shared memory that a launch asks for.
  std::vector<Header> headers{};

  /// All that the compiler reads.
  std::string with_headers() const {
    std::string all = text;
    for (const Header& header : headers) all += '\0' + header.name + '\0' + header.text;
    return all;
  }
};

/// One kernel launch. Each null among its arguments stands for the next of `maps`.
struct Launch {
  static constexpr size_t kMostMaps = 8;
  static constexpr size_t kMostArguments = 32;

  int kernel = 0;
  int blocks = 0;
  int blocks_y = 1;
  int blocks_z = 1;
  int threads = 0;
  int cluster = 1;
  int shared_bytes = 0;
  bool overlap = false;
  llvm::ArrayRef<TensorMapSpec> maps{};  ///< A map of rank 0 is a placeholder, and is not encoded.
  llvm::ArrayRef<const void*> arguments{};

  /// If it is set, the launcher may call it in place of making this launch. It is then handed a
  /// launch that gives the same bits with a kernel of the set's core.
  llvm::function_ref<void()> use_core{};
};

using Launcher = llvm::function_ref<void(const Launch&)>;

/// What `Plan::prepare` asks for when it is given no sizes and the problem states none.
inline constexpr Range kEverySize = {0, std::numeric_limits<int64_t>::max()};

class Tunable;
using TunableVisitor = llvm::function_ref<void(Tunable&, Range sizes)>;

/// The closed set of kernels that one problem has on one target, numbered from 0.
class KernelSet {
 public:
  virtual ~KernelSet() = default;

  virtual int size() const = 0;

  /// Every kernel that `bind` can pick for a call whose size is in the range.
  virtual std::vector<int> needed_for(Range /*sizes*/) const {
    std::vector<int> all(size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// A few kernels that suffice for every call, by way of `Launch::use_core`. Problems that differ
  /// only in their sizes have few cores between them, so those can be warmed without the sizes.
  virtual std::vector<int> core() const { return needed_for(kEverySize); }

  virtual KernelSource emit(int kernel) const = 0;

  /// Picks the kernels for a call that passed `Op::check`, and hands over their launches in order.
  /// This is the hot path: it must not allocate.
  virtual void bind(const Call& call, Launcher launch) const = 0;

  /// Returns the kernel that a call of the problem's stated size gets if its operands are well
  /// aligned, and adds the reasons for that choice to `report`.
  virtual int explain(Json& report) const = 0;

  /// Visits each part that can be tuned, with the range of sizes that the part sees when the whole
  /// op is called with these sizes.
  virtual void visit_tunable(Range /*sizes*/, TunableVisitor /*visit*/) {}
};

/// A user's file, as some path reaches it.
struct SourceFile {
  using Id = std::pair<uint64_t, uint64_t>;

  Id id;                         ///< The same for every path to one file.
  std::string name;              ///< Its own name, rather than that of a symbolic link to it.
  std::filesystem::path folder;  ///< The path's folder, with symbolic links resolved.
  std::function<std::string()> read;
};

/// Returns nothing if there is no such file.
using FindFile = llvm::function_ref<std::optional<SourceFile>(const std::filesystem::path&)>;

/// A checked problem.
class Op {
 public:
  virtual ~Op() = default;

  /// The problem as it was stated, in the form that `read_op` reads.
  virtual Json to_json() const = 0;

  /// The manifest entry that warms it for these sizes. It holds only what decides the kernels.
  virtual Json entry_for(Range sizes) const = 0;

  /// The sizes that the problem was stated for, if its kernels depend on a size.
  virtual Range sizes() const { return {}; }

  /// Takes the paths that the problem names as relative to this folder.
  virtual void anchor_paths(const std::filesystem::path& /*folder*/) {}

  /// Reads those files, which must be done before `kernels`. Returns all that they hold.
  virtual std::string read_files(FindFile /*find*/) { return ""; }

  /// Refuses a call that does not suit the problem. Returns its size, or 0 if there is nothing to
  /// do. It must not allocate.
  virtual int64_t check(const Call& call) const = 0;

  /// The workspace, on any GPU, that a call needs if its operands are like these or have fewer
  /// rows. The tensors may be null, which counts as aligned.
  virtual int64_t workspace_bytes(const Call& /*call*/) const { return 0; }

  virtual std::unique_ptr<KernelSet> kernels(const Target& target) const = 0;
};

}  // namespace tilejit
