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

struct Spread {
  double deviation, interquartile_range;

  /// min(deviation, interquartile range / `divisor`); the deviation if the quartiles are equal.
  double robust(double divisor) const {
    return interquartile_range > 0 ? std::min(deviation, interquartile_range / divisor) : deviation;
  }
};

/// Times `safe_scale`. One pass, and a copy of only the rows near the quartiles.
Spread spread_of(const Sample& sample);

/// Some rows, padded with weights of zero to a multiple of 64. Their values count times `scale`.
struct Block {
  const double *values, *weights;
  std::size_t size;
  double scale;
};

/// Two values around a quantile, and the weight below and at them. Pooling the rows at the ends
/// spares the memory that heavy ties would take.
struct Bracket {
  double low = -kInfinity, high = kInfinity;
  double below = 0, at_low = 0, at_high = 0;
};

/// Weighted sums of (value - centre) * per_unit and of its square.
struct Moments {
  double centre, per_unit;
  double sum = 0, squares = 0;
};

/// Adds a block to the bracket, copies the rows strictly inside it, and returns their number.
template <Isa>
std::size_t tally_bracket(const Block& block, Bracket& bracket, Row* inside);

template <Isa>
void tally_moments(const Block& block, Moments& moments);

}  // namespace evidens::bandwidth
