#pragma once

#include <cmath>
#include <numbers>

// Pieces of log-gamma expressions whose large terms cancel on paper instead of in a double.

namespace evidens::models {

/// Stirling's approximation to log Gamma(x).
inline double stirling(double x) {
  return (x - 0.5) * std::log(x) - x + std::log(2 * std::numbers::pi) / 2;
}

/// log Gamma(x) - stirling(x) for x > 0, to 1e-14. From 16 up it takes no logarithm.
inline double stirling_error(double x) {
  double large = x, product = 1;
  // A count that another thread has made hugely negative must not keep the loop going.
  for (; large < 16 && large >= 0; large += 1) product *= large;
  const double inverse = 1 / large, s = inverse * inverse;
  const double series = 1. / 12 - s * (1. / 360 - s * (1. / 1260 - s * (1. / 1680 - s / 1188)));
  return series * inverse + (large == x ? 0 : stirling(large) - stirling(x) - std::log(product));
}

/// Unlike std::lgamma, this writes no global, so threads may call it.
inline double log_gamma(double x) { return stirling(x) + stirling_error(x); }

/// count log(count / expected) + expected - count, accurate where the two are close.
inline double deviance(double count, double expected) {
  const double gap = expected - count;
  if (std::abs(gap) < 0.9 * count) return gap - count * std::log1p(gap / count);
  const double least = 5e-324;  // `expected` underflows only beside a count that is negligible
  return count > 0 ? gap + count * (std::log(count) - std::log(expected + least)) : gap;
}

}  // namespace evidens::models
