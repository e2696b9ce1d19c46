#include "codegen/ops/custom/tiles.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/base/arithmetic.hpp"
#include "codegen/emit/tiles.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/custom/reduction.hpp"

namespace tilejit::custom {
namespace {

using Kind = Parameter::Kind;

constexpr int kMostCopies = 64;

/// Past this, a tile cannot stay in registers, and unrolling it makes compiles crawl.
constexpr int kMostSlots = 1024;

}  // namespace

std::string spec_name(const std::string& tile) { return "tilejit_tiles::" + tile; }

Tiles::Tiles(const Custom& kernel) : kernel_(kernel) {
  for (const auto& tile : kernel.tiles) {
    with_context("custom: tile " + tile.first, [&] { add(tile.first, tile.second); });
  }
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind != Kind::tma_load && parameter.kind != Kind::tma_store) continue;
    with_context("custom: parameter " + parameter.name, [&] { tma_box(shared(parameter.tile)); });
    Placement& placement = placements_[parameter.tile];
    uses_tma_ = placement.by_tma = true;
    if (parameter.kind == Kind::tma_load) placement.barriers = 0;
  }
  place();
}

void Tiles::add(const std::string& name, const TileSpec& spec) {
  if (const auto* given = std::get_if<SharedSpec>(&spec)) {
    if (given->copies < 1 || given->copies > kMostCopies) {
      refuse("copies is {}, but must be 1 to {}", given->copies, kMostCopies);
    }
    placements_.try_emplace(name);
    return;
  }
  const auto* slice = std::get_if<SliceSpec>(&spec);
  const Distribution whole = registers(slice != nullptr ? slice->of : name);
  if (slice != nullptr) whole.slice(slice->begin, slice->end);
  if (whole.threads() > kernel_.threads || whole.slots() > kMostSlots) {
    refuse("it has {} threads of {} slots, but the kernel has {} threads, of at most {} slots",
           whole.threads(), whole.slots(), kernel_.threads, kMostSlots);
  }
  if (const auto* wgmma = std::get_if<WgmmaSpec>(&spec)) {
    uses_wgmma_ = placements_[wgmma->a].by_wgmma = placements_[wgmma->b].by_wgmma = true;
  }
}

void Tiles::place() {
  constexpr int kFarTooMuch = 1 << 30;
  int end = 0;
  for (auto& [name, placement] : placements_) {
    const auto& spec = std::get<SharedSpec>(kernel_.tiles.at(name));
    placement.start = round_up(end, alignment_of(spec.tile));
    end = placement.start + spec.copies * round_up(spec.tile.bytes(), alignment_of(spec.tile));
    end = std::min(end, kFarTooMuch);
  }
  barriers_start_ = end;
  for (auto& [name, placement] : placements_) {
    if (placement.barriers < 0) continue;
    placement.barriers = barriers_start_ + 8 * barrier_count_;
    barrier_count_ += std::get<SharedSpec>(kernel_.tiles.at(name)).copies;
  }
  own_start_ = round_up(barriers_start_ + 8 * barrier_count_, 128);
}

const SharedTile& Tiles::shared(const std::string& name) const {
  const auto found = kernel_.tiles.find(name);
  const auto* spec =
      found == kernel_.tiles.end() ? nullptr : std::get_if<SharedSpec>(&found->second);
  if (spec == nullptr) refuse("{} is not the name of a shared tile", quote(name));
  return spec->tile;
}

Distribution Tiles::registers(const std::string& name) const {
  if (const auto found = kernel_.tiles.find(name); found != kernel_.tiles.end()) {
    if (const auto* given = std::get_if<Distribution>(&found->second)) return *given;
    if (const auto* wgmma = std::get_if<WgmmaSpec>(&found->second)) return accumulator(*wgmma);
  }
  refuse("{} is not the name of a whole register tile", quote(name));
}

Distribution Tiles::held(const std::string& name) const {
  const auto* part = std::get_if<SliceSpec>(&kernel_.tiles.at(name));
  return part != nullptr ? registers(part->of).slice(part->begin, part->end).distribution
                         : registers(name);
}

Distribution Tiles::accumulator(const WgmmaSpec& spec) const {
  const SharedTile& a = shared(spec.a);
  const SharedTile& b = shared(spec.b);
  if (a.dtype() != b.dtype() || (a.dtype() != DType::bf16 && a.dtype() != DType::f16)) {
    refuse("wgmma needs two bf16 tiles or two f16 tiles, not {} and {}", name_of(a.dtype()),
           name_of(b.dtype()));
  }
  const int64_t k = a.extents().column();
  if (a.extents().row() % 64 != 0 || k % 16 != 0 || b.extents().column() != k ||
      kernel_.threads < 128) {
    refuse(
        "wgmma needs tiles of (M,K) and (N,K), M a multiple of 64 and K of 16, and 128 threads "
        "or more, not {}, {} and {}",
        to_string(a.extents()), to_string(b.extents()), kernel_.threads);
  }
  wgmma_descriptor(a);
  wgmma_descriptor(b);
  const auto slabs = static_cast<int>(a.extents().row() / 64);
  const int warpgroups = std::gcd(slabs, kernel_.threads / 128);
  return wgmma_accumulator(static_cast<int>(b.extents().row()), warpgroups, slabs / warpgroups);
}

void Tiles::emit_shared(SourceWriter& out, const std::string& name) const {
  const auto& [tile, copies] = std::get<SharedSpec>(kernel_.tiles.at(name));
  const Placement& placement = placements_.at(name);
  std::vector<std::string> members = {placement_members(tile, placement.start, copies)};
  if (placement.by_tma) members.push_back(tma_members(tile));
  if (placement.by_wgmma) members.push_back(wgmma_members(tile));
  if (placement.barriers >= 0)
    members.push_back(fmt::format("static constexpr int barriers = {};", placement.barriers));
  emit_shared_tile(out, name, tile, members);
}

void Tiles::emit_registers(SourceWriter& out, const std::string& name) const {
  constexpr std::string_view kBase = "::tilejit_reductions::Reducible";
  const TileSpec& spec = kernel_.tiles.at(name);
  if (const auto* part = std::get_if<SliceSpec>(&spec)) {
    const Distribution whole = registers(part->of);
    const Slice slice = whole.slice(part->begin, part->end);
    emit_index_map(
        out, name, index_map(whole, slice),
        {fmt::format("using Whole = {};", spec_name(part->of)),
         fmt::format("static TJ_DEVICE u32 whole_slot(u32 slot) {{ return {} + {}; }}",
                     slice.slots.front(), index_expression(slot_layout(whole, slice), "slot"))},
        kBase);
  } else if (const auto* wgmma = std::get_if<WgmmaSpec>(&spec)) {
    emit_wgmma(out, "tilejit_wgmma_" + name, shared(wgmma->a), shared(wgmma->b));
    emit_index_map(out, name, index_map(registers(name)),
                   {fmt::format("using Left = {};", spec_name(wgmma->a)),
                    fmt::format("using Right = {};", spec_name(wgmma->b)),
                    fmt::format("using Instruction = tilejit_wgmma_{};", name)},
                   kBase);
  } else {
    emit_index_map(out, name, index_map(registers(name)), {}, kBase);
  }
}

void Tiles::emit(SourceWriter& out) const {
  out.include(uses_tma_ || uses_wgmma_ ? "custom/engines.cuh" : "tile/tiles.cuh");
  for (const char* helpers :
       {"ptx/overlap.cuh", "custom/sync.cuh", "custom/arithmetic.cuh", "custom/reduce.cuh"})
    out.include(helpers);
  out.line("// ---- generated from the tile specs ----");
  out.gap();
  out.line("namespace tilejit_tiles {{");
  for (const auto& [name, spec] : kernel_.tiles) out.line("struct {};", name);
  for (const auto& [name, spec] : kernel_.tiles) {
    (this->*(placements_.contains(name) ? &Tiles::emit_shared : &Tiles::emit_registers))(out, name);
  }
  out.line("}}  // namespace tilejit_tiles");
  out.gap();
  for (const auto& [name, spec] : kernel_.tiles) {
    if (placements_.contains(name)) {
      out.line("using {} = Shared<{}>;", name, spec_name(name));
    } else {
      out.line("template <class tilejit_value = f32>\nusing {} = Registers<{}, tilejit_value>;",
               name, spec_name(name));
      emit_reductions(out, spec_name(name), held(name), kernel_.threads);
    }
  }
  out.gap();
  out.line(
      "template <class T>\nTJ_DEVICE T* own_shared_memory() {{ return shared_pointer<T>({}); }}",
      own_start_);
  out.line("TJ_DEVICE void set_up_tiles() {{ {} }}",
           barrier_count_ > 0
               ? fmt::format("set_up_barriers({}, {});", barriers_start_, barrier_count_)
               : "");
}

}  // namespace tilejit::custom
