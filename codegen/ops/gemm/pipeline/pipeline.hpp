#pragma once

// A pipeline is one way of moving tiles to the tensor cores. Each has a folder of its own and a
// line in select/catalog.cpp, and everything else knows it only through these two classes.

#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "codegen/base/op.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/layout/access.hpp"
#include "codegen/ops/gemm/pipeline/stage.hpp"
#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/arguments.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit::gemm {

/// Each lane of a warp reads or writes `bytes` of the tile, at the element that `addresses` gives.
struct SharedAccess {
  std::string_view name;
  SharedTile tile;
  IndexMap addresses;
  int bytes = 16;
  int slot_step = 1;  ///< The slots of `addresses` that one access covers.
};

struct SharedRegion {
  std::string_view name;
  int offset = 0;
  int bytes = 0;
  int alignment = 1;
};

/// What tests prove of every kernel with no GPU: that its threads hold each sum once, that its
/// regions fit without overlapping, and that its accesses have no bank conflicts.
struct Specs {
  StageLayout stage;
  Distribution accumulator;  ///< Over (m, n), whichever way round the operands go into the MMA.
  int most_stages = 0;
  std::vector<SharedRegion> regions{};  ///< With the most stages, in the order of their offsets.
  std::vector<SharedAccess> accesses{};
};

class Pipeline;

/// One tile of a pipeline, laid out for a variant and a target. All but `specs` and `emit` are on
/// the path of every call, and must not allocate.
class Kernel {
 public:
  Kernel(const Pipeline& pipeline, const Tile& tile) : pipeline_(pipeline), tile_(tile) {}
  virtual ~Kernel() = default;

  const Pipeline& pipeline() const { return pipeline_; }
  const Tile& tile() const { return tile_; }

  virtual Specs specs() const = 0;

  /// Whether it can be launched in such clusters.
  virtual bool allows(Cluster cluster) const = 0;

  /// Whether the selector should consider it for the work. It must be able to do any.
  virtual bool is_meant_for(const Work& /*work*/) const { return true; }

  /// Whether it is one of the few that are warmed when N and K are not known. For any work, one of
  /// a pipeline's core kernels must be meant for it.
  virtual bool is_in_core() const { return true; }

  /// The output of the work must not be empty.
  virtual Schedule schedule(Cluster cluster, const Work& work) const = 0;

  /// The fitter passes `constants` to try in place of the pipeline's own.
  virtual Estimate estimate(const Schedule& schedule, const Work& work,
                            std::span<const double> constants) const = 0;

  /// Variants that differ only in what their formula computes share their kernels' layouts, so the
  /// formula's source is given here.
  virtual KernelSource emit(std::string_view formula) const = 0;

  /// Completes the arguments, and hands `launch` to `launcher` with them.
  virtual void bind(Arguments& arguments, const Schedule& schedule, Launch launch,
                    Launcher launcher) const = 0;

 private:
  const Pipeline& pipeline_;
  Tile tile_;
};

class Pipeline {
 public:
  /// The words that `explain` and errors use for it.
  struct Description {
    std::string_view name;
    std::string_view instructions;
    std::string_view gpus;  ///< Those that it runs on.

    /// Why a problem may have none of its kernels, and why it may not be able to read an input.
    /// The last pipeline needs neither.
    std::string_view needs{};
    std::string_view unreadable{};
  };

  virtual ~Pipeline() = default;

  virtual Description description() const = 0;

  /// Whether it has kernels for the variant's formats on some target.
  virtual bool takes(const Variant& variant) const = 0;

  /// Whether its kernels can address an input that lies like this.
  virtual bool can_read(const Matrices& input) const = 0;

  /// The tiles that it offers for a variant that it takes. There are none if it cannot run there.
  virtual std::vector<Tile> tiles(const Variant& variant, const Target& target) const = 0;

  virtual std::shared_ptr<const Kernel> lay_out(const Tile& tile, const Variant& variant,
                                                const Target& target) const = 0;
};

/// A cost model's struct of doubles, with the values that `Kernel::estimate` was given, if any.
template <class Constants>
Constants constants_from(std::span<const double> given) {
  Constants constants;
  if (given.empty()) return constants;
  if (given.size_bytes() != sizeof(Constants)) {
    refuse("the cost model has {} constants, not {}", sizeof(Constants) / sizeof(double),
           given.size());
  }
  std::memcpy(static_cast<void*>(&constants), given.data(), sizeof(Constants));
  return constants;
}

}  // namespace tilejit::gemm
