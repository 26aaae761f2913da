#pragma once

#include <cstddef>
#include <span>

#include "support/isa.hpp"

namespace evidens::multivariate {

/// A radial kernel as a chain of whitened coordinates, each drawn given the earlier ones.
struct KernelChain {
  /// (levels, cells + 1, 4). Over [-1, 1] in even steps, a coordinate's moments 0 to 2 up to that
  /// place; and its quantile of p, at sqrt(p / 2) of the way from the nearer end. Later coordinates
  /// use the last level.
  const double* tables;
  std::size_t levels, cells;
  /// Whether a coordinate t leaves the later ones a radius of sqrt(1 - t^2), as in a ball.
  bool shrinks;
  /// (axes, axes), for the bounded axes.
  const double* correlation;
  std::size_t axes;
};

/// The rows hold each node's weight, the kernel's radius, and a probability for each coordinate but
/// the last.
struct Rule {
  const double* rows;
  std::size_t nodes;
};

/// The mass a, mean m and covariance V of a kernel cut to a box about each point.
///
/// `below` and `above` are (axes, points) ends in standard deviations, infinite where there is no
/// bound within reach. Writes (axes + 2, points): log a, then m^T V^-1 m, then V^-1 m.
///
/// Each coordinate in turn is confined to the range that the earlier ones leave it (Genz 1992), the
/// nearest bound first. O(nodes k^2) for a point near k bounds.
/// The rules are for k = 1, 2, ..., and the last also serves for more.
void truncate(const KernelChain& chain, std::span<const Rule> rules, std::span<const double> below,
              std::span<const double> above, double* to);

struct Ends {
  std::size_t point, axis;
  double below, above;
};

/// Room for the widest vector.
struct alignas(64) Lanes {
  double values[8];
};

/// `size` points, each with `count` ends in a row, the nearest first.
struct Cuts {
  const Ends* ends;
  std::size_t size, count;
  Rule rule;
  /// (count + 4) (count + nodes) of them.
  Lanes* room;
  /// What `truncate` writes, and the length of its rows.
  double* to;
  std::size_t stride;
};

template <Isa>
void cut_points(const KernelChain& chain, const Cuts& cuts);

}  // namespace evidens::multivariate
