#pragma once

#include <span>
#include <vector>

#include "support/column.hpp"

namespace evidens::evidence {

using Values = std::span<const double>;

/// For each cell [edges[i], edges[i + 1]), the sum of the weights and that of their squares.
/// O(n) for even cells and O(n log cells) at worst; the thread count does not change the sums.
std::vector<double> cell_sums(const Column& values, const Column& weights, Values edges);

/// The cubic B-splines at points between the end knots, one point a row.
void spline_basis(Values knots, Values points, std::span<double> basis);

struct LogSpline {
  std::vector<double> coefficients, predictor;
  /// For each interval between knots, half the deviance of its quarters.
  std::vector<double> misfits;
  /// Up to a constant.
  double deviance;
};

/// Poisson regression of positive counts on offsets + a cubic spline with knots at edges[breaks].
/// Newton's method with step halving, from the spline nearest to the predictor `start`. O(cells).
LogSpline fit_log_spline(Values edges, std::span<const std::size_t> breaks, Values counts,
                         Values offsets, Values start);

}  // namespace evidens::evidence
