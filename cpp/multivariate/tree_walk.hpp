#pragma once

#include <cstddef>

#include "multivariate/profile.hpp"
#include "support/isa.hpp"

namespace evidens::multivariate {

constexpr std::size_t kMaxLeafRows = 128;
/// Rows are read this many at a time, and padded to a multiple of it.
constexpr std::size_t kTileRows = 4;
/// The most points that walk the tree together.
constexpr std::size_t kMaxWalkers = 16;
/// Whitened coordinates are clamped to this, so that their squares stay finite.
constexpr double kFarthest = 1e150;

struct Node {
  /// The rows below the node.
  std::size_t begin, end;
  /// The second child, or 0 in a leaf. The first child is the next node.
  std::size_t right;
  /// Their total weight, and weighted sum of squared distances from their mean.
  double weight, scatter;
  /// The largest whitened coordinate, which sets the rounding error of the others.
  double magnitude;
  /// Whether a leaf keeps its rows in the data's units and whitens each difference instead.
  bool raw;
};

/// A tree as the vector code reads it.
struct TreeView {
  std::size_t dimensions;
  Profile profile;
  /// The lower triangular factor of the bandwidth matrix, row-major.
  const double* factor;
  bool diagonal;
  const Node* nodes;
  /// For each node, the lower corner, upper corner and mean of its whitened rows.
  const double* geometry;
  const double* rows;
  /// They sum to 1. For the Gaussian, their logarithms to base 2.
  const double* weights;
};

/// Nearby points that walk the tree together, one in each vector lane.
struct Walkers {
  std::size_t count;
  /// (dimensions, kMaxWalkers) each; spare places repeat a point.
  const double* raw;
  const double* whitened;
  /// Null, or for each place the position of a row to leave out.
  const std::size_t* skip;
  /// Gaussian terms may be dropped while they add up to less than 2^log_tolerance of the sum, or
  /// less than 2^log_floor.
  double log_tolerance, log_floor;
  /// Room for (dimensions, kMaxWalkers) numbers.
  double* scratch;
  /// Null, or a vector for each place, as it acts on raw and on whitened offsets.
  const double *raw_direction = nullptr, *whitened_direction = nullptr;
};

/// How many points fill the vectors of `walk`.
template <Isa>
std::size_t walker_count();

/// Writes the logarithm of each walker's weighted kernel sum to `to`, and given directions, the
/// rows' mean offset along them to `offsets`. Both have size kMaxWalkers.
template <Isa>
void walk(const TreeView& tree, const Walkers& walkers, double* to, double* offsets);

}  // namespace evidens::multivariate
