#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tilejit/coord.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/operand.hpp"
#include "tilejit/shared_tile.hpp"

namespace tilejit {

/// A tile in shared memory, with room for several copies to be in flight.
struct SharedSpec {
  SharedTile tile;
  int copies = 1;
};

/// A slice of the register tile called `of`. Its coordinates stay those of the whole tile.
struct SliceSpec {
  std::string of;
  Coord begin;
  Coord end;
};

/// The register tile that wgmma accumulates `a · bᵀ` in, for the shared tiles of these names.
struct WgmmaSpec {
  std::string a;
  std::string b;
};

/// A `Distribution` describes a register tile.
using TileSpec = std::variant<Distribution, SharedSpec, SliceSpec, WgmmaSpec>;

/// One parameter of a user's kernel. docs/kernels.md gives each kind's type in the kernel.
struct Parameter {
  enum class Kind { matrix, pointer, scalar, tma_load, tma_store, tensor_map };

  std::string name;
  Kind kind = Kind::matrix;
  DType dtype = DType::f32;  ///< For `tma_load` and `tma_store`, the tile's is taken instead.
  std::string tile{};        ///< For those two: the shared tile that is moved.
  Coord box{};               ///< For `tensor_map`: the box, outermost first.
  int swizzle = 0;           ///< For `tensor_map`: in bytes.
};

/// A user's own kernel. A call passes its parameters by name, with `grid_x`, and `grid_y` and
/// `grid_z` if they are not 1.
struct TILEJIT_API Custom {
  using Args = Operands;

  std::string name;
  int threads = 128;
  std::map<std::string, TileSpec> tiles{};
  std::map<std::string, std::variant<int64_t, double>> constants{};
  std::vector<Parameter> parameters{};

  /// The statements of the kernel, as text or in a file. tilejit writes the signature.
  std::string body{};
  std::filesystem::path body_file{};

  /// Code at file scope, as text or in a file. With no body, it defines the `extern "C"` kernel.
  std::string source{};
  std::filesystem::path source_file{};

  std::vector<std::filesystem::path> include_dirs{};

  /// Dynamic shared memory for the kernel's own use, after that of its tiles.
  int shared_bytes = 0;

  /// Allows programmatic dependent launch. The kernel must then wait for the one before it; see
  /// docs/kernels.md.
  bool overlap = false;
};

}  // namespace tilejit
