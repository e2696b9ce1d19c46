#include "codegen/layout/spec_json.hpp"

#include <algorithm>
#include <bit>

#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/layout/map_type.hpp"

namespace tilejit {
namespace {

Distribution read_encoding(const Json& spec) {
  const Fields fields(spec, "distribution", {"r", "h", "p", "y"});
  const auto lengths = [&](const char* key, const Json& list) {
    const auto integers = integers_of(list);
    if (!integers)
      fields.reject(key, *key == 'r' ? "a list of lengths" : "a list of lists of lengths");
    return *integers;
  };
  const auto factors = [&](const char* key, const Json& list) {
    const char* rule =
        *key == 'y' ? "a list of [major, minor]" : "a list of lists of [major, minor]";
    if (!list.is_array()) fields.reject(key, rule);
    std::vector<Factor> result;
    for (const Json& item : list) {
      const auto pair = integers_of(item);
      if (!pair || pair->size() != 2 || !std::ranges::all_of(*pair, std::in_range<int, int64_t>)) {
        fields.reject(key, rule);
      }
      result.push_back({static_cast<int>(pair->front()), static_cast<int>(pair->back())});
    }
    return result;
  };
  Encoding encoding = {.r = lengths("r", fields.list("r")), .y = factors("y", fields.list("y"))};
  for (const Json& list : fields.list("h")) encoding.h.push_back(lengths("h", list));
  for (const Json& list : fields.list("p")) encoding.p.push_back(factors("p", list));
  return Distribution(std::move(encoding));
}

Distribution read_mma(const Json& spec) {
  const Fields fields(spec, "distribution", {"mma", "warps", "repeats"});
  MmaGrid grid;
  if (fields.has("warps")) grid.warps = MatrixCoord(fields.coord("warps"));
  if (fields.has("repeats")) grid.repeats = MatrixCoord(fields.coord("repeats"));
  constexpr std::array<std::string_view, 3> kNames = {"a", "b", "accumulator"};
  return std::array{mma_a, mma_b, mma_accumulator}[fields.choice("mma", kNames)](grid);
}

MapType read_map_type(const Fields& fields) {
  const auto type = std::ranges::find(kMapTypes, fields.text("dtype"), &MapTypeFacts::name);
  return type == kMapTypes.end() ? map_type_of(fields.dtype("dtype"))
                                 : static_cast<MapType>(type - kMapTypes.begin());
}

}  // namespace

Distribution read_distribution(const Json& spec, int threads) {
  if (spec.contains("mma")) return read_mma(spec);
  if (spec.contains("coalesced")) {
    const Fields fields(spec, "distribution", {"coalesced", "threads", "vector"});
    return coalesced(fields.coord("coalesced"), fields.small_integer("threads", threads),
                     fields.small_integer("vector", 1));
  }
  if (spec.contains("wgmma_accumulator")) {
    const Fields fields(spec, "distribution", {"wgmma_accumulator", "warpgroups", "slabs"});
    return wgmma_accumulator(fields.small_integer("wgmma_accumulator"),
                             fields.small_integer("warpgroups", 1),
                             fields.small_integer("slabs", 1));
  }
  return read_encoding(spec);
}

Json to_json(const Distribution& distribution) {
  const auto pairs = [](const std::vector<Factor>& factors) {
    Json list = Json::array();
    for (const auto [major, minor] : factors) list.push_back({major, minor});
    return list;
  };
  const Encoding& encoding = distribution.encoding();
  Json spec = {
      {"r", encoding.r}, {"h", encoding.h}, {"p", Json::array()}, {"y", pairs(encoding.y)}};
  for (const auto& id : encoding.p) spec["p"].push_back(pairs(id));
  return spec;
}

TensorMapSpec read_tensor_map(const Json& spec) {
  // The key "accepted" is allowed so that a file of maps recorded with the driver's verdicts can be
  // read.
  const Fields fields(spec, "tensor map",
                      {"dtype", "dims", "strides", "box", "element_strides", "interleave",
                       "swizzle", "l2_promotion", "nan_fill", "address_offset", "accepted"});
  TensorMapSpec map = {.dtype = read_map_type(fields),
                       .rank = fields.coord("dims").rank(),
                       .address = std::bit_cast<void*>(fields.integer("address_offset", 0)),
                       .interleave = fields.small_integer("interleave", 0),
                       .swizzle = fields.small_integer("swizzle", 0),
                       .l2_promotion = fields.small_integer("l2_promotion", 0),
                       .nan_fill = fields.flag("nan_fill")};
  if (map.rank < 1 || map.rank > kMaxMapRank) return map;  // `why_refused` reports a bad rank.
  const auto read = [&](const char* key, int count, std::span<int64_t> values) {
    const Coord given = fields.coord(key);
    if (given.rank() != count) {
      fields.reject(key, fmt::format("a list of {} for a tensor of rank {}", count, map.rank));
    }
    std::ranges::copy(given, values.begin());
  };
  read("dims", map.rank, map.dims);
  read("box", map.rank, map.box);
  if (map.rank > 1 || fields.has("strides")) read("strides", map.rank - 1, map.strides);
  if (fields.has("element_strides")) read("element_strides", map.rank, map.element_strides);
  return map;
}

}  // namespace tilejit
