#include "support/scan.hpp"

#include "support/interrupt.hpp"
#include "support/simd.hpp"

namespace evidens {
namespace {

constexpr std::size_t kBlock = 2048;
static_assert(kBlock >= 4 * kLanes * kMaxScanColumns);

struct LaneExtents {
  Batch low{Extent{}.low}, high{Extent{}.high}, sum{0.0}, sum_of_squares{0.0};

  void add(Batch a, Batch b, Batch c, Batch d) {
    low = xsimd::min(low, xsimd::min(xsimd::min(a, b), xsimd::min(c, d)));
    high = xsimd::max(high, xsimd::max(xsimd::max(a, b), xsimd::max(c, d)));
    sum += (a + b) + (c + d);
    sum_of_squares += xsimd::fma(a, a, b * b) + xsimd::fma(c, c, d * d);
  }
};

}  // namespace

template <>
void scan_rows<kIsa>(const Column& table, std::size_t columns, std::size_t begin, std::size_t end,
                     Extent* extents) {
  // After `period` values, each lane meets the same column again.
  const std::size_t period = columns * kLanes;
  const std::size_t block = kBlock - kBlock % (4 * period);
  LaneExtents lanes[kMaxScanColumns];
  double buffer[kBlock];
  std::size_t blocks = 0;
  for (std::size_t at = begin * columns; at < end * columns; at += block) {
    if (++blocks % 4096 == 0) checkpoint();
    const std::size_t count = std::min(block, end * columns - at);
    const std::size_t whole = count - count % (4 * period);
    const double* values = table.read(at, count, buffer);
    for (std::size_t vector = 0; vector < columns; ++vector) {
      LaneExtents running = lanes[vector];
      for (std::size_t i = vector * kLanes; i < whole; i += 4 * period) {
        running.add(load(values + i), load(values + i + period), load(values + i + 2 * period),
                    load(values + i + 3 * period));
      }
      lanes[vector] = running;
    }
    for (std::size_t i = whole; i < count; ++i) {
      const double value = values[i];
      extents[i % columns].merge({value, value, value, value * value});
    }
  }
  for (std::size_t i = 0; i < period; ++i) {
    const LaneExtents& vector = lanes[i / kLanes];
    const std::size_t lane = i % kLanes;
    extents[i % columns].merge({vector.low.get(lane), vector.high.get(lane), vector.sum.get(lane),
                                vector.sum_of_squares.get(lane)});
  }
}

}  // namespace evidens
