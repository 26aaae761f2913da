#include <map>
#include <numbers>

#include "bandwidth/selectors.hpp"
#include "bandwidth/spectrum.hpp"
#include "bandwidth/spread.hpp"
#include "kde/sweep.hpp"

namespace evidens::bandwidth {
namespace {

/// -sum_i w_i log(f_-i(x_i) + g(x_i) / n), where g is a Cauchy density with the sample's quartiles.
/// For a chain, f_-i leaves out the whole block of row i.
class LikelihoodScore {
 public:
  explicit LikelihoodScore(const Problem& problem)
      : summary_(problem.summary), shape_(problem.kernel.shape), size_(summary_.size()) {
    const Nodes& nodes = summary_.nodes;
    std::vector<Row> rows(nodes.size());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = {nodes.x[i], nodes.mass[i]};
    const auto at = [&](double p) { return quantile(rows, p, sum_of(nodes.mass), size_); };
    median_ = at(0.5);
    scale_ = (at(0.75) - at(0.25)) / 2;
    if (!(scale_ > 0)) scale_ = 0.25 / summary_.peakedness;
  }

  /// Pools the nodes in cells no wider than `width`, if there are more than `few`.
  double operator()(double h, double width, std::size_t few) {
    const Nodes& nodes = summary_.nodes.size() > few ? pooled(width) : summary_.nodes;
    const std::vector<double> sums = sums_at(nodes, h);
    double total = 0;
    if (nodes.blocks.empty()) {
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        const double weight = nodes.weight(i), x = nodes.x[i];
        total += nodes.mass[i] * loss(x, (sums[i] - weight * at_itself(x, h)) / ((1 - weight) * h));
      }
    }
    for (const std::vector<double>& masses : nodes.blocks) {
      const std::vector<double> within = sums_at({nodes.x, masses}, h);
      const double rest = 1 - sum_of(masses);
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        if (masses[i] > 0)
          total += masses[i] * loss(nodes.x[i], (sums[i] - within[i]) / (rest * h));
      }
    }
    return total;
  }

 private:
  const Nodes& pooled(double width) {
    const int level = std::ilogb(width * 1.0001);
    const auto [found, is_new] = pooled_.try_emplace(level);
    // Much narrower cells serve as well as the nodes themselves.
    const auto near = pooled_.lower_bound(level - 2);
    const Nodes& finer = near == pooled_.begin() ? summary_.nodes : std::prev(near)->second;
    if (is_new) found->second = coarsen(finer, std::ldexp(1.0, level));
    return found->second;
  }

  std::vector<double> sums_at(const Points& points, double h) const {
    std::vector<double> sums(points.size()), part(points.size());
    const auto add = [&](const Points& sources) {
      kde::kernel_sums(
          {{sources.x, sources.mass.data()}, shape_, h, points.x, part.data(), nullptr});
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += part[i];
    };
    add(points);
    const double reach = shape_.gaussian() ? shape_.gaussian_reach() : shape_.breaks.back();
    for_each_image(points, summary_.domain, reach * h, add);
    return sums;
  }

  /// What an observation and its mirror images add at its own position.
  double at_itself(double x, double h) const {
    const Domain& domain = summary_.domain;
    if (domain.open() || domain.periodic()) return peak_;
    return peak_ + shape_(2 * (x - domain.low) / h) + shape_(2 * (domain.high - x) / h);
  }

  double loss(double x, double density) const {
    const double u = (x - median_) / scale_;
    const double cushion = std::numbers::inv_pi / (scale_ * (1 + u * u) * size_);
    // Below this, a density is the rounding left by taking the observation out of the sum.
    const double resolved = density * size_ * scale_ > 1e-9 ? density : 0;
    return -std::log(resolved + cushion);
  }

  const Summary& summary_;
  const kde::Shape& shape_;
  double peak_ = shape_(0), size_, median_, scale_;
  std::map<int, Nodes> pooled_;
};

}  // namespace

Selection likelihood(const Problem& problem) {
  LikelihoodScore score(problem);
  const double width = 1 / problem.summary.peakedness;
  const bool smooth = problem.kernel.shape.gaussian();
  const bool large = problem.summary.size() > kMostExactRows;
  std::vector<Scan> scans{scan_ladder(
      [&](double h) { return score(h, h / 8, 256); }, 0.1 * width, problem.limits,
      large    ? 1
      : smooth ? 2
               : 4,
      [&](double h, double best_h, double) { return h < best_h / (large ? 3 : 16); },
      [&](double h, double best_h, double) { return h > std::max(8 * best_h, 2 * width); })};
  Selection selection{0, Rule::likelihood, scans[0]};
  const auto zoom = [&](std::size_t most, double step) {
    std::vector<Interval> intervals = contenders(scans, smooth ? 0.3 : 1);
    intervals.resize(std::min(intervals.size(), most));
    scans = scan_intervals([&](double h) { return score(h, h / 64, 4096); }, intervals, step);
  };
  if (large) {
    // Among so many rows the criterion has one valley, so parabolas close in on its minimum. A
    // compact kernel's edges beat against the cells, and leave bumps to be stepped over.
    selection.bandwidth = interpolated_minimum(scans[0]);
    for (const int per_octave : {4, 16}) {
      const double cell = selection.bandwidth / (smooth ? 4 * per_octave : 256);
      const double margin = smooth ? 1 : 1.15;
      selection.bandwidth = interpolated_minimum(scan_ladder(
          [&](double h) { return score(h, cell, 4096); }, selection.bandwidth, problem.limits,
          per_octave, [&](double h, double best_h, double) { return h * margin < best_h; },
          [&](double h, double best_h, double) { return h > best_h * margin; }));
    }
  } else if (smooth) {
    zoom(4, 1.0 / 10);
    zoom(2, 1.0 / 32);
    selection.bandwidth = interpolated_minimum(best_scan(scans));
  } else {
    zoom(4, 1.0 / 32);
    zoom(3, 1.0 / 256);
    zoom(1, 1.0 / 1024);
    selection.bandwidth = best_bandwidth(scans);
  }
  return selection;
}

}  // namespace evidens::bandwidth
