#pragma once

// A shape at a vector of v, for *.simd.cpp files.

#include <utility>

#include "kde/shape.hpp"
#include "support/simd.hpp"

namespace evidens::kde {
namespace {

/// Each piece is expanded about its nearer end, so it keeps its digits where it goes to zero.
inline Batch polynomial_values(const Shape& shape, Batch v) {
  Batch result = xsimd::select(v > shape.breaks.back(), Batch(shape.step), Batch(0.0));
  for (std::size_t piece = 0; piece < shape.pieces(); ++piece) {
    const Batch from_left = v - shape.breaks[piece], from_right = v - shape.breaks[piece + 1];
    const double* left = shape.coefficients(piece, Shape::left);
    const double* right = shape.coefficients(piece, Shape::right);
    Batch by_left(0.0), by_right(0.0);
    for (std::size_t k = shape.terms; k-- > 0;) {
      by_left = xsimd::fma(by_left, from_left, Batch(left[k]));
      by_right = xsimd::fma(by_right, from_right, Batch(right[k]));
    }
    result = xsimd::select((from_left >= 0.0) & (from_right <= 0.0),
                           xsimd::select(from_left < -from_right, by_left, by_right), result);
  }
  return result;
}

/// Phi(-a) / phi(a) for a from 0 to 40, within 4e-15 of itself: a Chebyshev interpolant of that
/// ratio times a + 5, in powers of (a - 5) / (a + 5).
inline Batch mills_ratio(Batch a) {
  constexpr double kSeries[20] = {
      1.92808104715316,        -1.6678665951889535,     1.2415470615734427,
      -0.7859110755476915,     0.41364471574975603,     -0.17325473404531294,
      0.052125502157564646,    -0.007503283434296455,   -0.001999960170298649,
      0.0013658638028557076,   -0.00014883956262218902, -0.0001247558099809045,
      4.1825022883630585e-05,  1.002683488600618e-05,   -6.942514709371327e-06,
      -9.145473771631408e-07,  1.0578449660837505e-06,  1.5898785183521552e-07,
      -1.2454335790453847e-07, -3.491869847790797e-08};
  const Batch inverse = 1.0 / (a + 5.0), t = (a - 5.0) * inverse, square = t * t;
  Batch sum(0.0);
  for (std::size_t k = 20; k > 0; k -= 2) {
    sum = xsimd::fma(sum, square, xsimd::fma(t, Batch(kSeries[k - 1]), Batch(kSeries[k - 2])));
  }
  return sum * inverse;
}

/// A Gaussian shape, taken as level beyond `cutoff`. It is multiplied by exp(scaled_by^2 / 2)
/// against underflow; with a step, that must be 1.
inline Batch gaussian_values(const Shape& shape, Batch v, double scaled_by = 0,
                             double cutoff = 40) {
  const Batch distance = xsimd::abs(v);
  Batch series(0.0), below(0.0), hermite(1.0);
  for (std::size_t r = 0; r < shape.terms; ++r) {
    series = xsimd::fma(Batch(shape.table[r]), hermite, series);
    below = std::exchange(hermite, v * hermite - static_cast<double>(r) * below);
  }
  if (shape.step != 0) {
    const Batch tail = shape.step * mills_ratio(distance);
    series += xsimd::select(v > 0.0, -tail, tail);
  }
  const Batch density =
      kNormalPeak * xsimd::exp((scaled_by - distance) * (scaled_by + distance) * 0.5);
  return xsimd::select(distance <= cutoff, series * density, Batch(0.0)) +
         xsimd::select(v > 0.0, Batch(shape.step), Batch(0.0));
}

/// The sum of w terms(point - value) over rows [begin, end). `weights` may be null.
template <class Terms>
double sum_terms(const double* values, const double* weights, std::size_t begin, std::size_t end,
                 double point, const Terms& terms) {
  constexpr double kOnes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  Batch sum(0.0);
  for (; begin + kLanes <= end; begin += kLanes) {
    sum = xsimd::fma(load(weights ? weights + begin : kOnes), terms(point - load(values + begin)),
                     sum);
  }
  if (begin < end) {
    sum += load_first(weights ? weights + begin : kOnes, end - begin) *
           terms(point - load_first(values + begin, end - begin, values[begin]));
  }
  return xsimd::reduce_add(sum);
}

}  // namespace
}  // namespace evidens::kde
