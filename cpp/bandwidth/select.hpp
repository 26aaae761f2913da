// Thresholds in this folder such as 1.0503 or 3.001 are round numbers moved a little, so that whole
// counts and rounded data do not sit on them, where rounding error would decide.
#pragma once

#include <limits>
#include <vector>

#include "kde/shape.hpp"
#include "support/column.hpp"

namespace evidens::bandwidth {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The selectors, in the order of Python's METHODS, then the floors that can overrule one.
enum class Rule { automatic, silverman, scott, sj, isj, lscv, likelihood, rounding, minimum };

enum class Failure { none, no_spread, one_weight };

struct Kernel {
  kde::Shape shape, self_convolution;
  int order = 2;
  double canonical_scale = 1;
};

/// In the order of Python's BOUNDARIES.
enum class Boundary { linear, reflect, periodic };

/// Where the density lives.
struct Domain {
  double low = -kInfinity, high = kInfinity;
  Boundary boundary = Boundary::linear;

  double span() const { return high - low; }
  bool periodic() const { return boundary == Boundary::periodic; }
  bool open() const { return low == -kInfinity && high == kInfinity; }
};

struct Settings {
  Rule method = Rule::automatic;
  Kernel kernel;
  Domain domain;
  /// A floor on the result, for rows that stand for the cells of a sketch.
  double minimum = 0;
};

/// Finite values with positive weights (absent if equal), and what one scan of them gives.
struct Sample {
  Column values, weights;
  double low, high;
  double total_weight, kish_size;
  /// `kish_size` unless the user stated another.
  double effective_size;
  /// Whether the rows are in chain order.
  bool correlated = false;
  /// Whether the rows are a sketch's points. The sizes are then those of the stream behind them.
  bool summarised = false;

  /// If this is more than the weights themselves imply, each row stands for several observations.
  double observations() const { return kish_size > effective_size ? kish_size : effective_size; }
};

/// A criterion at increasing bandwidths.
struct Curve {
  std::vector<double> bandwidths, scores;
};

struct Selection {
  double bandwidth = 0;
  Rule rule = Rule::automatic;
  Curve curve = {};
  Failure failure = Failure::none;
};

/// Chooses a bandwidth. It needs no Python and may run on several threads at once.
Selection select(const Sample& sample, const Settings& settings);

}  // namespace evidens::bandwidth
