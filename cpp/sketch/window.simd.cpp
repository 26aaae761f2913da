#include "sketch/window.hpp"

#include "kde/binning.hpp"

namespace evidens::sketch {

template <>
std::size_t fill_rows<kIsa>(const FillTask& task) {
  const Window window = task.window;
  const double per_width = 1 / window.width, cells = static_cast<double>(window.cells);
  std::size_t misses = 0;
  const auto place = [&](const double* values, std::size_t count, kde::Placement& placement) {
    for (std::size_t first = 0; first < count; first += 64) {
      std::uint64_t outside = 0;
      for (std::size_t i = first; i < std::min(first + 64, count); i += kLanes) {
        const Batch position = (load(values + i) - window.origin) * per_width;
        const Batch cell = kde::small_floor(position);
        const auto inside = (position >= 0.0) & (position < cells);
        store(placement.slots + i, xsimd::select(inside, cell, Batch(cells)) + kde::kSlotBias);
        store(placement.offsets + i, position - cell - 0.5);
        outside |= std::uint64_t{(~inside).mask()} << (i - first);
      }
      for (; outside != 0; outside &= outside - 1) {
        const std::size_t row = first + std::countr_zero(outside);
        if (row >= placement.rows) break;
        if (placement.weights) task.missed_weights[misses] = placement.weights[row];
        task.missed_values[misses++] = values[row];
      }
    }
  };
  kde::bin_blocks({task.values, task.weights, task.begin, task.end},
                  {window.powers, 4, window.cells, window.cells + 1}, place,
                  task.weights.data ? kde::accumulate<4, true> : kde::accumulate<4, false>);
  return misses;
}

}  // namespace evidens::sketch
