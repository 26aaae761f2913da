#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace evidens::multivariate {

/// A radial kernel as a chain of whitened coordinates, each drawn given the earlier ones.
struct KernelChain {
  /// (levels, cells + 1, 4). Over [-1, 1] in even steps, a coordinate's moments 0 to 2 up to that
  /// place; and over [0, 1], its quantiles. Later coordinates use the last level.
  const double* tables;
  std::size_t levels, cells;
  /// Whether a coordinate t leaves the later ones a radius of sqrt(1 - t^2), as in a ball.
  bool shrinks;
  /// Cubature rules for 1, 2, ... bounded axes; the last also serves for more. The rows hold each
  /// node's weight, the kernel's radius, and a probability for each coordinate but the last.
  struct Rule {
    const double* rows;
    std::size_t nodes;
  };
  std::vector<Rule> rules;
};

/// The mass a, mean m and covariance V of a kernel cut to a box about each point.
///
/// `below` and `above` are (axes, points) ends in standard deviations, infinite where there is no
/// bound within reach. Writes (axes + 2, points): log a, then m^T V^-1 m, then V^-1 m.
///
/// Each coordinate in turn is confined to the range that the earlier ones leave it (Genz 1992), the
/// nearest bound first. O(nodes k^2) for a point near k bounds.
void truncate(const KernelChain& chain, const double* correlation, std::size_t axes,
              std::span<const double> below, std::span<const double> above, double* to);

}  // namespace evidens::multivariate
