#pragma once

#include <span>

#include "bandwidth/rows.hpp"

namespace evidens::bandwidth {

/// A quantile of rows that weigh `total` and count as `size` observations: the mean of the quantile
/// function over one observation's share of the weight. For equal weights that is R's type 7, and
/// for counts it is that of the repeated rows. `rows` may be a run of the values, above a weight
/// `below`, and are reordered. O(n). NaN if the run does not hold the quantile.
double quantile(std::span<Row> rows, double probability, double total, double size,
                double below = 0);

/// min(standard deviation, interquartile range / `divisor`), times `safe_scale`; the deviation
/// alone if the quartiles are equal. Two passes, and a copy of only the rows near the quartiles.
double robust_deviation(const Sample& sample, double divisor);

}  // namespace evidens::bandwidth
