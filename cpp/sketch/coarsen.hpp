#pragma once

#include <span>

#include "sketch/window.hpp"

namespace evidens::sketch {

/// Cells have widths 2^(level - 1074), for level < kLevels: all that float64 has.
constexpr std::size_t kLevels = 2098;

/// Increasing values with positive weights.
struct SortedPoints {
  std::span<const double> values, weights;
};

/// Two weighted values for each occupied cell that have its four power sums (Gauss quadrature), or
/// one if it holds a single value. They are in order and inside their cells. Raises `heaviest` to
/// the weight of each cell, scaled by its spread over that of an evenly filled one.
Points window_points(const Window& window, double& heaviest);

/// Both lists in one, with the weights of equal values added. Only the second may have ties. O(n).
Points merge_points(const SortedPoints& first, const SortedPoints& second);

/// The most weight in any closed interval of this length. O(n).
double heaviest_interval(const SortedPoints& points, double length);

/// Replaces the points of each largest dyadic cell that holds at most allowed[its level] by two
/// with the same first three moments, and raises merged[level] to the weight of each such cell. The
/// new points stay inside the cell, so coarsening them again later equals coarsening the originals
/// once: errors do not compound. O(n).
Points coarsen(const SortedPoints& points, std::span<const double> allowed,
               std::span<double> merged);

}  // namespace evidens::sketch
