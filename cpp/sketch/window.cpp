#include "sketch/window.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kde/cells.hpp"
#include "support/threads.hpp"

namespace evidens::sketch {
namespace {

static_assert(Window::kScratchRows > kde::PowerSums::kSpareSlots);

void fill_range(const Column& values, const Column& weights, std::size_t begin, std::size_t end,
                const Window& window, Points& outside) {
  constexpr std::size_t kBlock = 4096;
  double missed_values[kBlock], missed_weights[kBlock];
  for (std::size_t at = begin; at < end; at += kBlock) {
    const std::size_t count = std::min(kBlock, end - at);
    const std::size_t misses = EVIDENS_DISPATCH(fill_rows)(
        {values, weights, at, at + count, window, missed_values, missed_weights});
    const auto keep = [&](const double* kept, std::vector<double>& to) {
      // Room for this rate of misses to go on, since growing step by step copies and faults.
      if (to.size() + misses > to.capacity()) {
        const double rate = static_cast<double>(to.size() + misses) / (at + count - begin);
        to.reserve(5 * to.size() / 4 + misses + static_cast<std::size_t>(1.25 * rate * (end - at)));
      }
      to.insert(to.end(), kept, kept + misses);
    };
    keep(missed_values, outside.values);
    if (weights) keep(missed_weights, outside.weights);
  }
}

}  // namespace

Points fill_window(const Column& values, const Column& weights, const Window& window) {
  // Every thread but the first needs a table of its own. Adding those up takes time in proportion
  // to the threads, so the best number grows as the square root of the rows.
  const std::size_t table = 4 * (window.cells + 1);
  const double worthwhile = std::sqrt(4.0 * values.size / table);
  const int threads = static_cast<int>(std::clamp<double>(worthwhile, 1, max_threads()));
  std::vector<Points> outside(threads);
  std::vector<std::optional<kde::PowerSums>> tables(threads);
  parallel_ranges(values.size, threads, [&](std::size_t begin, std::size_t end, int part) {
    Window own = window;
    if (part > 0) {
      tables[part].emplace(window.cells, 4);
      own.powers = tables[part]->slots();
    }
    fill_range(values, weights, begin, end, own, outside[part]);
  });
  Points all = std::move(outside[0]);
  for (int part = 1; part < threads; ++part) {
    const Points& more = outside[part];
    all.values.insert(all.values.end(), more.values.begin(), more.values.end());
    all.weights.insert(all.weights.end(), more.weights.begin(), more.weights.end());
    const double* own = tables[part]->slots();
    for (std::size_t i = 0; i < table; ++i) window.powers[i] += own[i];
  }
  std::fill_n(window.powers + 4 * window.cells, 4, 0.0);
  return all;
}

}  // namespace evidens::sketch
