#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "multivariate/lattice.hpp"

namespace evidens::multivariate {

/// Convolves along every axis with the symmetric `taps`. Each axis grows by taps.size() - 1.
void convolve(const double* nodes, std::vector<std::size_t> shape, std::span<const double> taps,
              double* to);

/// What `convolve` and then `gather` give at the points of a grid.
///
/// The lattice's transform must be lower triangular. A plane of the grid then lies between the same
/// planes of nodes, and a line between the same lines, so the axes are summed away one at a time.
/// O(1) for each point beyond that, and the convolved lattice is never stored.
void smooth_onto_grid(const Lattice& lattice, const double* nodes, std::span<const double> taps,
                      const std::vector<std::span<const double>>& axes, double* to);

}  // namespace evidens::multivariate
