#pragma once

#include "sampling/maps.hpp"

namespace evidens::sampling {

/// The distribution that pCN moves about: a mixture of Gaussians in white coordinates.
///
/// Components come from a few shapes, each a map from N(0, I), at several scales. A point is held
/// in frames: frame 0 is its white coordinates, and frame k its preimage under shape k - 1.
struct Mixture {
  struct Shape {
    MapPointer forward, inverse;
  };

  struct Component {
    std::size_t frame;
    double scale;
    double weight;
    /// log(weight) - log(determinant of the scaled shape).
    double log_height;
  };

  /// How white coordinates and predictors respond to some coordinates of the only shape's frame.
  struct Block {
    MapPointer to_white, to_predictors;
  };

  std::vector<Shape> shapes;
  std::vector<Component> components;
  /// Consecutive blocks, of whole lines but for the last; none to accept proposals whole.
  std::vector<Block> blocks;

  std::size_t frames() const { return shapes.size() + 1; }

  /// log(prior density / mixture density), from the squared length of a point in each frame, at
  /// `stride` apart. Also writes each component's share of the mixture's density there.
  double log_prior_ratio(const double* squares, std::size_t stride, double* shares) const;

  /// The component at `uniform` in the cumulative sum of `shares`, or of the weights if null.
  const Component& pick(const double* shares, double uniform) const;
};

}  // namespace evidens::sampling
