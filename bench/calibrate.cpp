#include <fstream>
#include <iostream>
#include <set>
#include <thread>

#include <nlohmann/json.hpp>

#include "bench/harness/data.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/specs.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/parallel.hpp"
using namespace tilejit;
int main() {
  // m n k family tm tn tk pairing smem_kb band flags prefetch promotion mode rest_ms
  std::vector<std::array<int, 15>> jobs;
  for (std::array<int, 15> j{}; std::cin >> j[0];) {
    for (int i = 1; i < 15; ++i) std::cin >> j[i];
    jobs.push_back(j);
  }
  std::set<std::array<int, 4>> tile_set;
  for (auto& j : jobs) tile_set.insert({j[3], j[4], j[5], j[6]});
  std::vector<std::array<int, 4>> tiles(tile_set.begin(), tile_set.end());
  auto engine = std::make_shared<Engine>(RuntimeOptions{});
  parallel_for(tiles.size(), [&](size_t i) {
    engine->fetch(gemm::emit({gemm::Family(tiles[i][0]), tiles[i][1], tiles[i][2], tiles[i][3]}, {}), kDefaultTarget);
  });
  const auto& gpu = harness::Gpu::get();
  std::unique_ptr<harness::GemmData> data;
  std::array<int, 3> shape{};
  for (auto& j : jobs) {
    const Gemm problem{.n = j[1], .k = j[2]};
    if (shape != std::array{j[0], j[1], j[2]}) {
      shape = {j[0], j[1], j[2]};
      data.reset();
      data = std::make_unique<harness::GemmData>(problem, j[0]);
    }
    const gemm::Tile tile{gemm::Family(j[3]), j[4], j[5], j[6]};
    const auto footprint = gemm::footprint_of(tile, gemm::make_specs(tile, {}));
    const int stages = std::min(footprint.max_stages, footprint.stages_within(j[8] * 1024));
    if (stages < 2 || !footprint.allows(gemm::Pairing(j[7]))) continue;
    int blocks = 0;
    Dispatcher dispatcher(engine, gemm::make_pinned_op(problem, tile, gemm::Pairing(j[7]), [&](gemm::Schedule& s) {
      s.stages = stages;
      if (j[9] > 0) s.band = std::min<int64_t>(j[9], s.unit_rows);
      s.x_flags = j[10];
      if (j[10] & 8) s.blocks = std::min<int64_t>(132, s.units * s.cluster());
      s.x_prefetch = j[11];
      s.x_promotion = j[12];
      blocks = s.blocks;
    }));
    const LaunchOptions options{.overlap = j[13] != 2, .constant_weights = j[13] == 0};
    dispatcher.prepare({1, 1});
    if (j[14] > 0) std::this_thread::sleep_for(std::chrono::milliseconds(j[14]));
    const double us = data->microseconds([&](const GemmArgs& args) {
      dispatcher.run({{&args.a, &args.b, &args.out}, options}, gpu.stream);
    }, 3);
    for (int v : j) std::cout << v << ' ';
    std::cout << stages << ' ' << blocks << ' ' << us << '\n';
  }
}
