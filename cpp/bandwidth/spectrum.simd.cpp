#include "bandwidth/spectrum.hpp"

#include <cstdint>
#include <utility>

#include "support/simd.hpp"

namespace evidens::bandwidth {
namespace {

/// Adds the products of `length` laid-out cells with others that follow, kVectors of lags at once.
template <std::size_t kVectors>
void add_lags(const double* left, const double* right, std::size_t length, std::size_t first,
              double* lags) {
  Batch sums[kVectors];
  for (std::size_t v = 0; v < kVectors; ++v) sums[v] = load(lags + first + v * kLanes);
  for (std::size_t i = 0; i < length; ++i) {
    const Batch mass(left[i]);
    for (std::size_t v = 0; v < kVectors; ++v) {
      sums[v] = xsimd::fma(mass, load(right + i + first + v * kLanes), sums[v]);
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v) store(lags + first + v * kLanes, sums[v]);
}

std::int64_t whole(double lag) { return static_cast<std::int64_t>(__builtin_fabs(lag)); }

/// Writes the masses at `length` positions from `start`. Cell `first` is the first from there on.
void lay_out(const CellView& cells, std::size_t first, double start, std::size_t length,
             double* dense) {
  for (std::size_t i = 0; i < length; ++i) dense[i] = 0;
  const auto limit = static_cast<double>(length);
  for (std::size_t j = first; j < cells.size && __builtin_fabs(cells.index[j] - start) < limit;
       ++j) {
    dense[whole(cells.index[j] - start)] += cells.mass[j];
  }
}

}  // namespace

template <>
std::size_t bin_linearly<kIsa>(const CellView& points, double scale, double* index, double* mass,
                               std::size_t capacity) {
  std::size_t at = 0;
  double last = __builtin_floor(points.index[0] * scale);
  for (std::size_t i = 0; i < points.size; ++i) {
    const double position = points.index[i] * scale, cell = __builtin_floor(position);
    at = std::min(at + (cell > last) + (cell > last + 1), capacity - 2);
    const double upper = points.mass[i] * (position - cell);
    index[at] = last = cell;
    index[at + 1] = cell + 1;
    mass[at] += points.mass[i] - upper;
    mass[at + 1] += upper;
  }
  return at + 2;
}

template <>
void correlate<kIsa>(const CellView& left, const CellView& right, double* lags, std::size_t count,
                     double* scratch) {
  const double* const index = left.index;
  const bool same = index == right.index;
  const auto reach = static_cast<double>(count);
  std::size_t ahead = 0;
  const auto first_right = [&](std::size_t i) {
    while (!same && ahead < right.size && right.index[ahead] < index[i]) ++ahead;
    return same ? i : ahead;
  };
  for (std::size_t begin = 0, end, checked = 0; begin < left.size; begin = end) {
    if (begin > checked + (1 << 14)) {
      checkpoint();
      checked = begin;
    }
    const double start = index[begin];
    for (end = begin + 1; end < left.size; ++end) {
      if (!(index[end] - index[end - 1] <= 6 && index[end] - start < kStretch)) break;
    }
    if (end - begin < 8) {
      for (std::size_t i = begin; i < end; ++i) {
        const double here = index[i], mass = left.mass[i];
        for (std::size_t j = first_right(i); j < right.size; ++j) {
          const double lag = __builtin_fabs(right.index[j] - here);
          if (!(lag < reach)) break;
          lags[whole(lag)] += mass * right.mass[j];
        }
      }
      continue;
    }
    const std::size_t length = whole(index[end - 1] - start) + 1;
    double *const rights = scratch + kStretch, *const lefts = same ? rights : scratch;
    lay_out(right, first_right(begin), start, length + count, rights);
    if (!same) lay_out(left, begin, start, length, lefts);
    std::size_t first = 0;
    for (; first + 12 * kLanes <= count; first += 12 * kLanes) {
      add_lags<12>(lefts, rights, length, first, lags);
    }
    for (; first + 4 * kLanes <= count; first += 4 * kLanes) {
      add_lags<4>(lefts, rights, length, first, lags);
    }
    for (; first < count; first += 2 * kLanes) add_lags<2>(lefts, rights, length, first, lags);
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
      below = std::exchange(current, next);
      series = xsimd::fma(Batch(hermite[r]), current, series);
    }
    total = xsimd::fma(series * bell, load(lags + l), total);
    v += stride;
    bell *= ratio;
    ratio *= fall;
  }
  return kde::kNormalPeak * xsimd::reduce_add(total);
}

}  // namespace evidens::bandwidth
