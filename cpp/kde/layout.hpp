#pragma once

// Where to cut the cells so that they give exact sums at some increasing points.

#include "kde/binned_sums.hpp"
#include "kde/cells.hpp"

namespace evidens::kde {

/// The crossings, at which a value enters or leaves a piece of a polynomial shape for some point,
/// in order and between two edges that enclose the data.
std::vector<double> crossings(const Observations& data, const Shape& shape, double bandwidth,
                              std::span<const double> points);

/// The cells of an even grid: its pattern over the data that it reaches, with each edge that
/// belongs to a point moved onto that point's crossing. Null unless that is exact enough and cheap.
std::optional<UnevenCells> grid_cells(const Observations& data, const Shape& shape,
                                      double bandwidth, std::span<const double> points);

/// Consecutive cells of a lattice, and the points [begin, end) that need them.
struct Run {
  EvenCells cells;
  std::size_t begin, end;
  /// Its place among the cells of all runs, where each gap between them counts as one.
  std::size_t first_cell;
};

/// The runs of cells that are within `reach` of a point and may hold data. Null if float64 is too
/// coarse for them.
std::optional<std::vector<Run>> lattice_runs(const Observations& data,
                                             std::span<const double> points, double reach,
                                             double width);

}  // namespace evidens::kde
