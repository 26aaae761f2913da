#pragma once

#include <span>

#include "kde/layout.hpp"

namespace evidens::kde {

constexpr std::size_t kGaussianCellTerms = 8;

/// The widest cells for which polynomials of 8 terms follow a Gaussian shape to 1e-11 of its peak:
/// about a third of `unit`, the scaled bandwidth.
double gaussian_cell_width(const Shape& shape, double unit);

struct GaussianCellTask {
  /// With offsets in units of the cells' width.
  const PowerSums& powers;
  std::span<const Run> runs;
  const Shape& shape;
  double unit;
  std::span<const double> points;
  /// Only the points of some run are written.
  double* sums;
};

/// Sums a Gaussian shape over lattice cells, at increasing points.
///
/// A Gaussian is the convolution of two with half its variance, and on this lattice the trapezoid
/// rule gives that integral to 1e-17. So the cells are spread onto the lattice's nodes by one half,
/// and the nodes gathered into a polynomial for each point's cell by the other: 16 products for
/// each pair of neighbours, where translating one expansion into another takes 64. Both halves are
/// interpolated at Chebyshev points. O(cells + points), threaded; error below 4e-11 of the peak.
void gaussian_cell_sums(const GaussianCellTask& task);

/// The sums at points [begin, end).
template <Isa>
void spread_and_gather(const GaussianCellTask& task, std::size_t begin, std::size_t end);

}  // namespace evidens::kde
