#pragma once

#include <deque>

#include "bandwidth/spectrum.hpp"
#include "bandwidth/summary.hpp"

namespace evidens::bandwidth {

/// A Gaussian shape is negligible beyond this many bandwidths.
constexpr double kGaussianReach = 8.5;
/// The fewest cells to a bandwidth that resolve a Gaussian shape.
constexpr double kLeastCells = 2.5;

const Kernel& gaussian_kernel();

/// The standard normal density's derivative of an even order, up to 14.
kde::Shape normal_derivative(int order);

/// 1 * 3 * ... * (2 count - 1).
double odd_product(int count);

/// The integral of the squared derivative of that order of a normal density.
double normal_roughness(int order, double deviation);

/// The estimates that selectors are made of, all from means over pairs of independent observations.
/// Those are pairs of distinct rows, or for a chain, of rows in different blocks.
///
/// Bounds add the observations' images. Mirroring a density that slopes at a bound makes a kink,
/// which the linear boundary does not suffer from. So for that boundary the slope is fitted, and
/// the bias is that of the mirrored density less slope * |distance from the bound|.
class Pairs {
 public:
  Pairs(const Summary& summary, double effective_size, Precision precision);

  /// The mean of S((x_i - x_j) / h) / h.
  double mean(const kde::Shape& shape, double h);

  /// The integrated squared error of the estimate, less that of the density itself.
  double risk(const Kernel& kernel, double h);

  /// The number of independent observations that would give the estimate's variance near this
  /// Gaussian bandwidth. For a chain it grows as h shrinks, since draws soon forget fine detail.
  double size_at(double h);

  /// The integral of the density's squared derivative of that order, with a Gaussian pilot. It
  /// includes the pairs of each of `size` observations with itself, which offset the pilot's bias.
  double roughness(int order, double pilot, double size);

  /// The share of independent pairs that lie within 2 h.
  double nearby(double h);

  double size() const { return size_; }

 private:
  double variance(const kde::Shape& self_convolution, double h, double mean_overlap);

  /// The sum of term(end, slope) over the linear bounds, with each slope fitted within `width`.
  template <class Term>
  double over_kinks(double width, Term term);

  const Summary& summary_;
  double most_size_, size_, independent_mass_;
  Spectrum whole_;
  /// The distances from heavy observations to their own mirror images, and those pairs' masses.
  std::vector<Row> reflections_;
  std::deque<Points> block_points_;
  std::vector<Spectrum> blocks_;
};

}  // namespace evidens::bandwidth
