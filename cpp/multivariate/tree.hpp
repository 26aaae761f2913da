#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "multivariate/tree_walk.hpp"

namespace evidens::multivariate {

/// Weighted kernel sums at any points, in any dimension.
///
/// A k-d tree over the rows, whitened by the bandwidth. Nearby points walk it together, one in each
/// vector lane, and pass over boxes that are out of reach; in many dimensions none are, and the
/// walk is a blocked direct sum. Building costs O(n log n). Once built it is only read.
class Tree {
 public:
  /// `rows` is row-major and `factor` the lower triangular factor of the bandwidth matrix. Empty
  /// `weights` are equal. Unless `sorted`, rows stay in their order, which suits a few points.
  Tree(std::span<const double> rows, std::span<const double> weights,
       std::span<const double> factor, std::size_t dimensions, Profile profile, bool sorted);

  struct Query {
    /// Row-major.
    std::span<const double> points;
    /// Point j leaves out row skip[j], unless this is empty.
    std::span<const std::int64_t> skip;
    /// A Gaussian sum may fall short by `tolerance` times itself, or by `floor`.
    double tolerance, floor;
    /// Empty, or a vector s for each point.
    std::span<const double> directions;
  };

  /// log sum_i w_i k(|L^-1 (x - x_i)|) at each point, with the weights scaled to sum to 1. Given
  /// directions, also the mean of s . (x_i - x) under those terms.
  void sum(const Query& query, double* logs, double* offsets) const;

  std::size_t dimensions() const { return dimensions_; }

 private:
  std::vector<double> whiten(std::span<const double> rows) const;
  void turn_directions(const double* raw, double* whitened) const;
  void place_rows(std::span<const double> whitened, std::span<const double> weights);
  void link(std::size_t index, std::size_t first_leaf, std::size_t last_leaf);
  void describe_leaf(std::size_t index, std::span<const double> raw_rows);
  void describe_parent(std::size_t index);
  double* box(std::size_t index) { return geometry_.data() + 3 * dimensions_ * index; }

  std::size_t dimensions_, size_, leaf_rows_;
  Profile profile_;
  bool sorted_, diagonal_ = true;
  std::vector<double> series_, factor_, centre_, rows_, weights_, geometry_;
  /// The caller's index of each row here.
  std::vector<std::size_t> order_;
  std::vector<Node> nodes_;
};

}  // namespace evidens::multivariate
