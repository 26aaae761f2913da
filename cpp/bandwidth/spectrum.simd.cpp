#include "bandwidth/spectrum.hpp"

#include <cstdint>

#include "support/simd.hpp"

namespace evidens::bandwidth {
namespace {

/// Adds the products of `length` laid-out cells with those that follow, kVectors of lags at once.
template <std::size_t kVectors>
void add_lags(const double* dense, std::size_t length, std::size_t first, double* lags) {
  Batch sums[kVectors];
  for (std::size_t v = 0; v < kVectors; ++v) sums[v] = load(lags + first + v * kLanes);
  for (std::size_t i = 0; i < length; ++i) {
    const Batch mass(dense[i]);
    for (std::size_t v = 0; v < kVectors; ++v) {
      sums[v] = xsimd::fma(mass, load(dense + i + first + v * kLanes), sums[v]);
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v) store(lags + first + v * kLanes, sums[v]);
}

}  // namespace

template <>
std::size_t bin_linearly<kIsa>(const CellView& points, double scale, double* index, double* mass,
                               std::size_t capacity) {
  std::size_t at = 0;
  // The two open cells stay in registers: adding to them in memory would wait on each store.
  double last = __builtin_floor(points.index[0] * scale), lower = 0, upper = 0;
  constexpr double kStays[3] = {1, 0, 0}, kMovesDown[3] = {0, 1, 0};
  for (std::size_t i = 0; i < points.size; ++i) {
    const double position = points.index[i] * scale, cell = __builtin_floor(position);
    const std::size_t moves = (cell > last) + (cell > last + 1);
    const double share = points.mass[i] * (position - cell);
    at = std::min(at + moves, capacity - 2);
    mass[at] = lower =
        lower * kStays[moves] + (upper * kMovesDown[moves] + (points.mass[i] - share));
    mass[at + 1] = upper = upper * kStays[moves] + share;
    index[at] = last = cell, index[at + 1] = cell + 1;
  }
  return at + 2;
}

template <>
void autocorrelate<kIsa>(const CellView& cells, double* lags, std::size_t count, double* scratch) {
  const double* const index = cells.index;
  const auto whole = [](double lag) { return static_cast<std::int64_t>(lag); };
  for (std::size_t begin = 0, end; begin < cells.size; begin = end) {
    const double start = index[begin];
    for (end = begin + 1; end < cells.size; ++end) {
      if (!(index[end] - index[end - 1] <= 6 && index[end] - start < kStretch)) break;
    }
    if (end - begin < 8) {
      for (std::size_t i = begin; i < end; ++i) {
        for (std::size_t j = i; j < cells.size && index[j] - index[i] < count; ++j) {
          lags[whole(__builtin_fabs(index[j] - index[i]))] += cells.mass[i] * cells.mass[j];
        }
      }
      continue;
    }
    if (count > 256) checkpoint();
    const std::size_t length = whole(index[end - 1] - start) + 1;
    for (std::size_t i = 0; i < length + count; ++i) scratch[i] = 0;
    for (std::size_t j = begin; j < cells.size && index[j] - start < length + count; ++j) {
      scratch[whole(index[j] - start)] += cells.mass[j];
    }
    std::size_t first = 0;
    for (; first + 12 * kLanes <= count; first += 12 * kLanes) {
      add_lags<12>(scratch, length, first, lags);
    }
    for (; first + 4 * kLanes <= count; first += 4 * kLanes) {
      add_lags<4>(scratch, length, first, lags);
    }
    for (; first < count; first += 2 * kLanes) add_lags<2>(scratch, length, first, lags);
  }
}

template <>
double gaussian_lag_sum<kIsa>(const double* lags, std::size_t count, double step,
                              const double* hermite, std::size_t terms) {
  constexpr double kCounting[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  const double stride = kLanes * step;
  Batch v = load(kCounting) * step, total(0.0);
  // From one vector of lags to the next, the bell falls by a ratio that itself falls geometrically.
  Batch bell = xsimd::exp(-0.5 * v * v), ratio = xsimd::exp(-stride * (v + stride / 2));
  const double fall = __builtin_exp(-stride * stride);
  for (std::size_t l = 0; l < count && static_cast<double>(l) * step < 12; l += kLanes) {
    Batch below(0.0), current(1.0), series(hermite[0]);
    for (std::size_t r = 1; r < terms; ++r) {
      const Batch next = v * current - static_cast<double>(r - 1) * below;
      below = current, current = next;
      series = xsimd::fma(Batch(hermite[r]), current, series);
    }
    total = xsimd::fma(series * bell, load(lags + l), total);
    v += stride, bell *= ratio, ratio *= fall;
  }
  return kde::kNormalPeak * xsimd::reduce_add(total);
}

}  // namespace evidens::bandwidth
