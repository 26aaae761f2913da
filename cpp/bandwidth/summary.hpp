#pragma once

#include <optional>

#include "bandwidth/nodes.hpp"

namespace evidens::bandwidth {

/// `auto` and `isj` take no bandwidth h at which the mean of phi((x_i - x_j) / h) is below this.
inline double least_share(double rows) { return 1 / (16 * std::cbrt(rows)); }

/// A sample as the selectors see it: nodes in units in which the data fills a width of about 1.
/// The unit is the range times a power of two and the origin is central, so grids at powers of two
/// move with the data when it is shifted, scaled or mirrored. `align_to_lattice` may adjust both.
struct Summary {
  /// Their masses sum to 1, less any that was left out.
  Nodes nodes;
  /// One unit, in the data's own.
  double unit = 1;
  Domain domain;
  /// The width of the cells that were pooled; 0 if every distinct value has its node.
  double resolution = 0;
  /// The number of rows, or of the observations that they stand for.
  double rows = 0;
  /// Cells of this width resolve a bandwidth that spans `least_share` of the pairs.
  double fine_width = 0;
  double peakedness = 1;
  /// The squared weights of the rows that were left out.
  double own_left_out = 0;
  /// At scales below this, those rows show no more detail than chance gives them.
  double plain_below = kInfinity;
  bool tied = false;

  /// The number of independent observations.
  double size() const { return 1 / (sum_of(nodes.own) + own_left_out); }
};

/// Sorts the rows. O(n log n).
Summary sort_sample(const Sample& sample, const Domain& domain);

constexpr double kFaintest = 0.02;

/// What becomes of the rows outside the cells. A check leaves them out, but sets `plain_below`.
enum class Tails { leave_out, check, sort };

struct Pooling {
  Tails tails;
  /// The cells are this many times narrower than `fine_width`.
  double refinement = 1;
  /// They cover the places where the density passes this share of the peakedness.
  double faintest = kFaintest;
};

/// Pools the rows in one pass, in cells that the pilot's distinct values place. Empty if the data
/// would need too many.
std::optional<Summary> bin_sample(const Sample& sample, const Domain& domain, Nodes pilot,
                                  Pooling pooling);

/// Cells [first, end), counted from the origin.
struct Window {
  double first, end;
};

/// Adds rows [begin, end) to slots of (count, sum of offsets), or with weights (sum of weights,
/// weighted sum of offsets, sum of squared weights, unused). A row's position in cells is
/// (value * scale - origin) * per_cell. A row outside the windows goes to the slot of its cell
/// modulo `folded`, a power of two. The windows' cells follow in order, then the scratch slots.
struct PoolingTask {
  const Sample& sample;
  std::size_t begin, end;
  double scale, origin, per_cell;
  const Window* windows;
  std::size_t window_count, folded, scratch;
  double* slots;
};

template <Isa>
void pool_rows(const PoolingTask& task);

}  // namespace evidens::bandwidth
