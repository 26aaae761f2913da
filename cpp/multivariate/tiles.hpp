#pragma once

#include <functional>

#include "multivariate/lattice.hpp"

namespace evidens::multivariate {

/// Cells in a tile of a three-dimensional lattice. Under a window of order 6, its last axis has
/// eight nodes: one vector of floats.
constexpr int kTileSide = 8, kTileDepth = 3;
/// Rounding in a sum of floats grows with the length of the run.
constexpr std::size_t kLongestRun = 512;

/// A row's place within a lattice, and a number that goes with it.
struct Spot {
  double place[3], load;
};

/// Calls visit(spots, count) for runs of rows that share a tile, and returns the rows outside the
/// lattice. Calls that run at once touch no node in common, and none depends on the thread count.
/// Each load is the row's weight, or if `numbered` its index. O(n), in bounded memory.
std::vector<std::size_t> for_tiles(const Lattice& lattice, std::span<const Column> columns,
                                   const Column& weights, bool numbered,
                                   const std::function<void(const Spot*, std::size_t)>& visit);

/// Adds such a run to the nodes, for order 6. It is summed in floats, to about 1e-5 at worst.
template <Isa>
void spread_tile(const Lattice& lattice, const Spot* spots, std::size_t count, double* nodes);

}  // namespace evidens::multivariate
