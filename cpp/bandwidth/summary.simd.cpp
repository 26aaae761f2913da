#include "bandwidth/summary.hpp"

#include <cstdint>

#include "support/simd.hpp"

namespace evidens::bandwidth {
namespace {

constexpr std::size_t kBlock = 256;

using Two [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(8)]] = double;

void add_block(const std::int32_t* slot, const double* offsets, const double* weights,
               std::size_t count, double* slots) {
  Two* const pairs = reinterpret_cast<Two*>(slots);
  if (weights) {
    for (std::size_t i = 0; i < count; ++i) {
      pairs[2 * slot[i]] += Two{weights[i], weights[i] * offsets[i]};
      slots[4 * slot[i] + 2] += weights[i] * weights[i];
    }
  } else {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) pairs[slot[i]] += Two{1, offsets[i]};
  }
}

}  // namespace

template <>
void pool_rows<kIsa>(const PoolingTask& task) {
  const double scale = task.scale, origin = task.origin, per_cell = task.per_cell;
  double buffer[kBlock] = {}, weight_buffer[kBlock], offsets[kBlock];
  std::int32_t slot[kBlock];
  for (std::size_t at = task.begin; at < task.end; at += kBlock) {
    if ((at - task.begin) % (4096 * kBlock) == 0) checkpoint();
    const std::size_t count = std::min(kBlock, task.end - at);
    const double* values = task.sample.values.read(at, count, buffer);
    if (count < kBlock && values != buffer) values = std::copy_n(values, count, buffer) - count;
    double from = 1;
    for (std::size_t w = 0; w < task.window_count; ++w) {
      const double shift = task.windows[w].first - from, to = task.windows[w].end - shift;
      for (std::size_t i = 0; i < kBlock; i += kLanes) {
        const Batch place = (load(values + i) * scale - origin) * per_cell - shift;
        const Batch elsewhere = w == 0 ? Batch(0.0) : load(offsets + i);
        store(offsets + i, xsimd::select((place >= from) & (place < to), place, elsewhere));
      }
      from = to;
    }
    for (std::size_t i = 0; i < kBlock; ++i) {
      slot[i] = static_cast<std::int32_t>(offsets[i]);
      offsets[i] -= slot[i];
    }
    const Column& weights = task.sample.weights;
    add_block(slot, offsets, weights.data ? weights.read(at, count, weight_buffer) : nullptr, count,
              task.slots);
  }
}

}  // namespace evidens::bandwidth
