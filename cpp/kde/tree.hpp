#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kde/shape.hpp"
#include "support/isa.hpp"

namespace evidens::kde {

/// A sum as mantissa * exp(exponent), so that far tails do not underflow. The exponent depends on
/// the point and bandwidth but not on which Gaussian shape was summed.
struct ScaledSum {
  double mantissa, exponent;
};

/// A binary tree of power sums over sorted observations with positive weights, for any bandwidth.
/// O(n) to build. One sum costs O(log n), and for a positive shape is within 1e-9 of its own size
/// however small: nothing is subtracted, and a node whose series would cancel is opened instead.
struct Tree {
  static constexpr std::size_t kLeafSize = 64;
  static constexpr std::size_t kTerms = 16;

  struct Node {
    Node() {}  // left unset, so that the threads that fill a level also fetch its memory

    double centre, radius;
    /// Sums of w ((value - centre) / radius)^k.
    std::array<double, kTerms> powers;
  };

  /// Keeps the views; `weights` may be null.
  Tree(std::span<const double> values, const double* weights);

  /// The sum of w_i S((point - x_i) / bandwidth) at each point. A negative bandwidth mirrors the
  /// shape. `skipped` is null, or has for each point an observation to leave out (-1 for none).
  void sums(const Shape& shape, double bandwidth, std::span<const double> points,
            const std::int64_t* skipped, double* mantissas, double* exponents) const;

  /// The same at one point.
  ScaledSum sum(const Shape& shape, double bandwidth, double point, std::size_t skipped = -1) const;

  std::span<const double> values;
  const double* weights;
  /// levels[k][i] covers kLeafSize * 2^k observations, from i times that many on.
  std::vector<std::vector<Node>> levels;
};

/// Fills nodes [begin, end) of a level from the level below, or from the observations.
template <Isa>
void build_nodes(Tree& tree, std::size_t level, std::size_t begin, std::size_t end);

template <Isa>
ScaledSum tree_sum(const Tree& tree, const Shape& shape, double bandwidth, double point,
                   std::size_t skipped);

}  // namespace evidens::kde
