#include "bandwidth/summary.hpp"

#include "kde/binning.hpp"

namespace evidens::bandwidth {
namespace {

using Two [[gnu::vector_size(16), gnu::may_alias]] = double;
using Four [[gnu::vector_size(32), gnu::may_alias]] = double;

template <bool kWeighted>
void add_block(const kde::Placement& placement, kde::Upcoming next_values,
               kde::Upcoming next_weights, double* slots) {
  const double* const weights = placement.weights;
  for (std::size_t first = 0, count = placement.rows; first < count; first += kde::kLine) {
    if constexpr (kWeighted) next_weights.fetch(first);
#pragma GCC unroll 8
    for (std::size_t i = first; i < first + kde::kLine; ++i) {
      if (i % 4 == 0) next_values.fetch(i);
      const std::size_t slot = kde::unbiased(placement.slots[i]);
      const double t = placement.offsets[i];
      if constexpr (kWeighted) {
        reinterpret_cast<Four*>(slots)[slot] += Four{1, t, weights[i], t} * weights[i];
      } else {
        reinterpret_cast<Two*>(slots)[slot] += Two{1, t};
      }
    }
  }
}

}  // namespace

template <>
void pool_rows<kIsa>(const PoolingTask& task) {
  const double scale = task.scale, origin = task.origin, per_cell = task.per_cell;
  const double folded_end = kde::kSlotBias + static_cast<double>(task.folded);
  const auto place = [&](const double* values, std::size_t count, kde::Placement& placement) {
    double from = folded_end;
    for (std::size_t w = 0; w < task.window_count; ++w) {
      const auto [first, end] = task.windows[w];
      for (std::size_t i = 0; i < count; i += kLanes) {
        const Batch position = (load(values + i) * scale - origin) * per_cell;
        const Batch cell = kde::small_floor(position);
        // The low bits of the cell's number make a slot whatever the value, even NaN.
        const Batch elsewhere =
            w > 0 ? load(placement.slots + i)
                  : ((cell + 1.5 * kde::kSlotBias) & Batch(folded_end - 1)) | Batch(kde::kSlotBias);
        store(placement.slots + i,
              xsimd::select((cell >= first) & (cell < end), cell - first + from, elsewhere));
        store(placement.offsets + i, position - cell);
      }
      from += end - first;
    }
  };
  const bool weighted = task.sample.weights.data;
  kde::bin_blocks({task.sample.values, task.sample.weights, task.begin, task.end},
                  {task.slots, weighted ? 4u : 2u, task.scratch, task.scratch + 1}, place,
                  weighted ? add_block<true> : add_block<false>);
}

}  // namespace evidens::bandwidth
