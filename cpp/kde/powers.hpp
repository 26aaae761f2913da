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

template <std::size_t kTerms>
void operator+=(Powers<kTerms>& sums, const Powers<kTerms>& more) {
  for (std::size_t k = 0; k < kTerms; ++k) sums[k] += more[k];
}

template <std::size_t kTerms>
Powers<kTerms> powers_of(double t, double weight) {
  Powers<kTerms> powers{weight, weight * t};
  for (std::size_t k = 2; k < kTerms; ++k) powers[k] = powers[k - 2] * (t * t);
  return powers;
}

/// Adds the powers of values [begin, end); `weights` may be null. Long runs are summed
/// in blocks, so rounding does not build up over millions of ties.
template <std::size_t kTerms>
void add_powers(const double* values, const double* weights, std::size_t begin, std::size_t end,
                const Frame& frame, Powers<kTerms>& sums) {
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
    for (std::size_t k = 0; k < kTerms; ++k) sums[k] += xsimd::reduce_add(lanes[k]);
  }
  Powers<kTerms> rest{};
  for (; begin < end; ++begin)
    rest += powers_of<kTerms>(frame(values[begin]), weights ? weights[begin] : 1);
  sums += rest;
}

/// Turns the sums of t^k into those of (t + shift)^k, by Pascal's triangle.
template <std::size_t kTerms>
[[gnu::always_inline]] inline void shift_powers(Powers<kTerms>& sums, double shift) {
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
