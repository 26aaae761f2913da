#include <cmath>

#include "sampling/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::sampling {
namespace {

constexpr std::size_t kVectors = kLine / kLanes;
using Line = Batch[kVectors];

/// The squared length of shift + matrix point.
double squared_residual(const Panels& design, const double* point) {
  Batch total = 0.0;
  const double* column = design.values;
  for (std::size_t panel = 0; panel < design.count; ++panel) {
    Line sums;
    for (std::size_t v = 0; v < kVectors; ++v) {
      sums[v] = load(design.shift + panel * kLine + v * kLanes);
    }
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kLine; ++j, column += kLine) {
      if (j == design.columns) break;
      for (std::size_t v = 0; v < kVectors; ++v) {
        sums[v] = xsimd::fma(load(column + v * kLanes), Batch(point[j]), sums[v]);
      }
    }
    for (const Batch& residual : sums) total = xsimd::fma(residual, residual, total);
  }
  return xsimd::reduce_add(total);
}

}  // namespace

template <>
[[gnu::flatten]] void walk_small<kIsa>(const SmallWalk& settings, std::size_t steps,
                                       const Rows& points, const Rows& noise,
                                       std::int64_t* accepted) {
  static constexpr double kOnesThenZeros[2 * kLine] = {1, 1, 1, 1, 1, 1, 1, 1};
  const SmallWalk walk = settings;  // a copy, which no store can be taken to change
  const Batch keep = std::sqrt(1 - walk.move.beta * walk.move.beta);
  Line spread;
  for (std::size_t v = 0; v < kVectors; ++v) {
    spread[v] = walk.move.beta * load(kOnesThenZeros + kLine - walk.design.columns + v * kLanes);
  }
  for (std::size_t row = 0; row < points.count; ++row) {
    double* const point = points[row];
    const double* normals = noise[row];
    for (std::size_t step = 0; step < steps; ++step, normals += walk.noise_per_step) {
      double proposed[kLine];
      for (std::size_t v = 0, i = 0; v < kVectors; ++v, i += kLanes) {
        store(proposed + i, xsimd::fma(keep, load(point + i), spread[v] * load(normals + i)));
      }
      const double value =
          walk.sum.constant + walk.sum.factor * squared_residual(walk.design, proposed);
      const double gain = walk.move.temperature * (value - point[walk.likelihood_at]);
      if (!(value > -INFINITY) || gain < log_uniform(normals + walk.noise_per_step - 2)) continue;
      for (std::size_t i = 0; i < kLine; i += kLanes) store(point + i, load(proposed + i));
      point[walk.likelihood_at] = value;
      ++accepted[row];
    }
  }
}

}  // namespace evidens::sampling
