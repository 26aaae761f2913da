#pragma once

#include <span>

#include "kde/shape.hpp"
#include "support/column.hpp"

namespace evidens::kde {

/// Unsorted observations, within [low, high] or else out of every point's reach. The weights may be
/// absent, or negative.
struct Observations {
  Column values, weights;
  double low, high;
};

/// `kernel_sums` for unsorted observations: O(n + m) for m increasing points, with no sort and no
/// copy unless the cells would outnumber the observations. The shapes share their breaks and scale,
/// and one pass over the data; `sums` gets a row of m for each.
///
/// For polynomial shapes the data is binned into cells cut wherever some point's piece begins or
/// ends, so the sums are exact up to rounding. Gaussian shapes use a lattice of narrow cells, only
/// where they are within reach of a point. The error is below 4e-11 of the largest sum.
///
/// Returns whether the pass also proved that every value is finite.
bool binned_sums(const Observations& observations, std::span<const Shape> shapes, double bandwidth,
                 std::span<const double> points, double* sums);

}  // namespace evidens::kde
