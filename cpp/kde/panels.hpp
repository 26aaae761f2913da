#pragma once

#include <span>

namespace evidens::kde {

/// A distribution function that is a polynomial on each of some panels. O(log panels) a point.
struct Panels {
  static constexpr std::size_t kTerms = 11;

  /// At least two, increasing.
  std::span<const double> edges;
  /// (panel, term): the mass from the panel's start, in powers of t, which runs from -1 to 1.
  const double* rising;
  /// The mass on either side of each edge.
  const double *below, *above;

  /// The mass below each point, or above it if `upper`.
  void tails(std::span<const double> points, bool upper, double* masses) const;

  /// The least point with each of these masses below it.
  void quantiles(std::span<const double> masses, double* points) const;
};

}  // namespace evidens::kde
