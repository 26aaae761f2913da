#pragma once

// Arithmetic on power sums, for *.simd.cpp files.

#include <algorithm>
#include <array>

#include "support/simd.hpp"

namespace evidens::kde {
namespace {

/// Sums of w t^k for k < kTerms.
template <std::size_t kTerms>
using Powers = std::array<double, kTerms>;

/// The map from a value to t.
struct Frame {
  double origin, per_unit, shift;

  template <class Number>
  Number operator()(Number value) const {
    return (value - origin) * per_unit + shift;
  }
};

/// Adds `sign` times the powers of values [begin, end); `weights` may be null. Long runs are summed
/// in blocks, so rounding does not build up over millions of ties.
template <std::size_t kTerms>
void add_powers(const double* values, const double* weights, std::size_t begin, std::size_t end,
                const Frame& frame, double sign, Powers<kTerms>& sums) {
  while (end - begin >= 4 * kLanes) {
    const std::size_t stop = begin + std::min<std::size_t>((end - begin) / kLanes, 1024) * kLanes;
    std::array<Batch, kTerms> lanes;
    lanes.fill(Batch(0.0));
    for (; begin < stop; begin += kLanes) {
      const Batch t = frame(load(values + begin)), square = t * t;
      Batch even = weights ? load(weights + begin) : Batch(1.0);
      for (std::size_t k = 0; k < kTerms; k += 2, even *= square) {
        lanes[k] += even;
        lanes[k + 1] = xsimd::fma(even, t, lanes[k + 1]);
      }
    }
    for (std::size_t k = 0; k < kTerms; ++k) sums[k] += sign * xsimd::reduce_add(lanes[k]);
  }
  for (; begin < end; ++begin) {
    const double t = frame(values[begin]), square = t * t;
    double even = weights ? sign * weights[begin] : sign;
    for (std::size_t k = 0; k < kTerms; k += 2, even *= square) {
      sums[k] += even;
      sums[k + 1] += even * t;
    }
  }
}

/// Turns the sums of t^k into those of (t + shift)^k, by Pascal's triangle.
template <std::size_t kTerms>
void shift_powers(Powers<kTerms>& sums, double shift) {
#pragma GCC unroll 24
  for (std::size_t row = 1; row < kTerms; ++row) {
#pragma GCC unroll 24
    for (std::size_t k = kTerms - 1; k >= row; --k) sums[k] += shift * sums[k - 1];
  }
}

/// (-1)^k / k!
template <std::size_t kTerms>
constexpr Powers<kTerms> kTaylorFactors = [] {
  Powers<kTerms> factors{1.0};
  for (std::size_t k = 1; k < kTerms; ++k) factors[k] = -factors[k - 1] / static_cast<double>(k);
  return factors;
}();

}  // namespace
}  // namespace evidens::kde
