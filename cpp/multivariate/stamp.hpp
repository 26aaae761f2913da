#pragma once

#include <span>

#include "multivariate/profile.hpp"
#include "support/column.hpp"

namespace evidens::multivariate {

/// Lines of a grid end in this many spare cells or more, for whole vectors to run into.
constexpr std::size_t kLinePadding = 8;

/// A grid in two or three dimensions, whose axes ascend.
struct Grid {
  std::size_t dimensions;
  std::size_t shape[3];
  /// The last axis is followed by kLinePadding more numbers.
  const double* axes[3];
  /// The lower triangular factor of the bandwidth matrix.
  double factor[3][3];
  Profile profile;
  /// The kernel is cut off at this whitened distance along each axis.
  double reach;
  /// Whether each axis is even, to within 1% of a step. `stamp` finds this out.
  bool even[3] = {};
  /// The length of a padded line: a multiple of kLinePadding, so that all are aligned alike.
  std::size_t line = 0;
};

/// Kernel sums on a grid: each row adds its kernel to the cells under it.
/// O(n k) for kernels that cover k cells, with no copy of the data.
void stamp(Grid grid, std::span<const Column> columns, const Column& weights,
           std::span<double> cells);

constexpr std::size_t kStampBlock = 256;

/// Adds at most kStampBlock rows. `scratch` has room for each padded axis.
template <Isa>
void stamp_block(const Grid& grid, const Column* columns, const Column& weights, std::size_t begin,
                 std::size_t count, double* cells, double* scratch);

}  // namespace evidens::multivariate
