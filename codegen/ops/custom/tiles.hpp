#pragma once

#include <map>
#include <string>

#include "codegen/emit/source_writer.hpp"
#include "tilejit/custom.hpp"

namespace tilejit::custom {

/// A kernel's tiles, checked against each other and placed in shared memory.
class Tiles {
 public:
  /// The kernel must outlive this.
  explicit Tiles(const Custom& kernel);

  /// The tiles, then the barriers of those that TMA loads, then the kernel's own bytes.
  int64_t shared_bytes() const { return own_start_ + kernel_.shared_bytes; }

  bool uses_tma() const { return uses_tma_; }
  bool uses_wgmma() const { return uses_wgmma_; }

  /// Refuses a name that is no shared tile's.
  const SharedTile& shared(const std::string& name) const;

  /// Emits a type for each tile, `own_shared_memory` and `set_up_tiles`.
  void emit(SourceWriter& out) const;

 private:
  struct Placement {
    int start = 0;
    int barriers = -1;  ///< Where they start, if it has any.
    bool by_tma = false;
    bool by_wgmma = false;
  };

  void add(const std::string& name, const TileSpec& spec);
  void place();
  Distribution registers(const std::string& name) const;
  /// The distribution of a whole register tile or of a slice.
  Distribution held(const std::string& name) const;
  Distribution accumulator(const WgmmaSpec& spec) const;
  void emit_shared(SourceWriter& out, const std::string& name) const;
  void emit_registers(SourceWriter& out, const std::string& name) const;

  const Custom& kernel_;
  std::map<std::string, Placement> placements_;
  int barriers_start_ = 0;
  int barrier_count_ = 0;
  int64_t own_start_ = 0;
  bool uses_tma_ = false;
  bool uses_wgmma_ = false;
};

/// The generated struct behind a tile's type.
std::string spec_name(const std::string& tile);

}  // namespace tilejit::custom
