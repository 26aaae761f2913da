#pragma once

// Reading a sample's rows: all of them, or a few that stand for the rest.

#include <algorithm>
#include <cmath>
#include <vector>

#include "bandwidth/select.hpp"
#include "support/interrupt.hpp"

namespace evidens::bandwidth {

struct Row {
  double value, weight;
};

/// Masses at increasing positions.
struct Points {
  std::vector<double> x, mass;

  std::size_t size() const { return x.size(); }

  void push(double position, double its_mass) {
    x.push_back(position);
    mass.push_back(its_mass);
  }

  void resize(std::size_t count) {
    x.resize(count);
    mass.resize(count);
  }
};

/// Values in order, each with its weight. No weights means weights of 1.
Points sorted_points(const std::vector<double>& values, const std::vector<double>& weights);

/// A power of two that keeps the values' differences, and their reciprocals, finite.
inline double safe_scale(const Sample& sample) {
  const double largest = std::max(std::abs(sample.low), std::abs(sample.high));
  return largest > 1e300 ? 0x1p-8 : largest < 1e-150 ? 0x1p600 : 1;
}

/// A row with its value times `scale`. It is held within what the sample's scan found, so that it
/// can be sorted and summed even if another thread has since written a NaN.
inline Row held_row(const Sample& sample, double value, double weight, double scale) {
  return {std::min(sample.high, std::max(sample.low, value)) * scale,
          weight > 0 && weight < 2 * sample.total_weight ? weight : 1e-30};
}

/// About 3 sqrt(n) rows or `at_least`, from even strata, in order of value, whose weights average
/// about 1. That is enough to meet any feature that holds as much pair mass as the sampling noise.
/// Which rows are drawn depends on the weights alone.
Points draw_pilot(const Sample& sample, std::size_t at_least = 128);

/// Whether pairs of equal values number more than about a sixteenth of the rows. O(sqrt(n)).
bool probe_for_ties(const Sample& sample);

}  // namespace evidens::bandwidth
