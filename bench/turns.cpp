#include "bench/turns.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <thread>

#include <nlohmann/json.hpp>

#include "verify/gpu.hpp"
#include "verify/report.hpp"

namespace tilejit::bench {

Json time_in_turn(const std::vector<Timed>& entries, int64_t bytes, const Settings& settings) {
  // The card throttles under load. So each timing starts from rest, and the order changes, lest one
  // entry always follow the lightest.
  static std::mt19937 random;
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<double>> times(entries.size());
  for (int round = 0; round < settings.rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t i : order) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      times[i].push_back(entries[i].microseconds());
      verify::check_possible(entries[i].name, bytes, times[i].back(),
                             verify::Gpu::get().peak_bytes_per_microsecond);
    }
  }

  Json medians = Json::object();
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string key = entries[i].name + "_us";
    const double middle = verify::rounded(median(times[i]));
    medians[key] = std::min(medians.value(key, HUGE_VAL), middle);
  }
  return medians;
}

double geometric_mean(const std::vector<double>& ratios) {
  double log_sum = 0;
  for (const double ratio : ratios) log_sum += std::log(ratio);
  return std::exp(log_sum / double(ratios.size()));
}

}  // namespace tilejit::bench
