// The exact least-squares criterion at thousands of bandwidths in a narrow interval.
//
// A compact kernel's criterion bends or jumps each time a pair enters the support. Those entries
// are listed and summed directly. What remains is smooth, so a few exact evaluations fix it.

#include <array>
#include <numbers>

#include "bandwidth/selectors.hpp"
#include "kde/sweep.hpp"

namespace evidens::bandwidth {
namespace {

constexpr std::size_t kSteps = 1024;
constexpr double kWidestInterval = 0.07;

/// Coefficients, or sums, of the powers 0 to 3.
using Cubic = std::array<double, 4>;

/// A break of the kernel or of its self-convolution, and what a pair gains by being inside it, in
/// powers of (its distance / (position h) - 1).
struct Edge {
  double position;
  Cubic gain;
  bool left_out;
};

void add_edges(const kde::Shape& shape, bool left_out, std::size_t powers,
               std::vector<Edge>& edges) {
  for (std::size_t piece = 0; !shape.gaussian() && piece < shape.pieces(); ++piece) {
    Edge edge{shape.breaks[piece + 1], {}, left_out};
    for (std::size_t k = 0; k < std::min(powers, shape.terms); ++k) {
      const bool last = piece + 1 == shape.pieces();
      const double outside = last ? 0 : shape.coefficients(piece + 1, kde::Shape::left)[k];
      edge.gain[k] = (shape.coefficients(piece, kde::Shape::right)[k] - outside) *
                     std::pow(edge.position, k) * (left_out ? -2 : 1);
    }
    if (edge.position > 0 && edge.gain != Cubic{}) edges.push_back(edge);
  }
}

class ExactScore {
 public:
  ExactScore(const Nodes& nodes, const Kernel& kernel)
      : nodes_(nodes), kernel_(kernel), rescaled_(nodes.size()), sums_(nodes.size()) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const double rescale = 1 / (1 - nodes.weight(i));
      rescaled_[i] = nodes.mass[i] * rescale;
      self_pairs_ += nodes.own[i] * rescale;
    }
    // Among many pairs, a cubic entry is too gentle to be seen.
    const std::size_t powers = nodes.size() > 1000 ? 3 : 4;
    add_edges(kernel.shape, true, powers, edges_);
    add_edges(kernel.self_convolution, false, powers, edges_);
  }

  bool smooth() const { return edges_.empty(); }

  bool jumps() const {
    return std::ranges::any_of(edges_, [](const Edge& edge) { return edge.gain[0] != 0; });
  }

  /// A bandwidth beside h that stays on the better side of a jump when the units are changed back.
  double clear_of_jumps(double h) {
    if (!jumps()) return h;
    double rounding = 1e-11 * h;
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      if (nodes_.x[i] - nodes_.x[i - 1] < 2 * h)
        rounding = std::max(rounding, 0x1p-51 * std::abs(nodes_.x[i]));
    }
    const double nudge = std::min(rounding, 1e-6 * h), below = h - nudge, above = h + nudge;
    return score(below) < score(above) ? below : above;
  }

  Scan scan(Interval interval) {
    Scan scan;
    const double step = (interval.high - interval.low) / kSteps;
    for (std::size_t k = 0; k <= kSteps; ++k) scan.bandwidths.push_back(interval.low + k * step);
    scan.scores.resize(kSteps + 1);
    for (const Edge& edge : edges_) add_entries(edge, step, scan);
    // Newton's form of the polynomial through steps near the Chebyshev points.
    const double width = interval.high / interval.low - 1;
    const std::size_t count = width > 0.005 ? 6 : width > 5e-4 ? 4 : width > 1e-6 ? 3 : 2;
    std::array<double, 6> at{}, differences{};
    for (std::size_t j = 0; j < count; ++j) {
      at[j] = std::rint(kSteps * (1 - std::cos(std::numbers::pi * (j + 0.5) / count)) / 2);
      const auto k = static_cast<std::size_t>(at[j]);
      differences[j] = score(scan.bandwidths[k]) - scan.scores[k];
    }
    for (std::size_t order = 1; order < count; ++order) {
      for (std::size_t j = count - 1; j >= order; --j) {
        differences[j] = (differences[j] - differences[j - 1]) / (at[j] - at[j - order]);
      }
    }
    scan.deepest_dip = 0;
    for (double k = 0, previous = 0; k <= kSteps; ++k) {
      double smooth = 0;
      for (std::size_t j = count; j-- > 0;) smooth = smooth * (k - at[j]) + differences[j];
      if (k > 0) scan.deepest_dip = std::max(scan.deepest_dip, 2 * std::abs(smooth - previous));
      scan.scores[static_cast<std::size_t>(k)] += smooth;
      previous = smooth;
    }
    return scan;
  }

 private:
  double weighted_sums(const kde::Shape& shape, double h, const std::vector<double>& weights) {
    kde::kernel_sums({{nodes_.x, nodes_.mass.data()}, shape, h, nodes_.x, sums_.data(), nullptr});
    long double total = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i) total += weights[i] * sums_[i];
    return static_cast<double>(total);
  }

  double score(double h) {
    const double left_out =
        weighted_sums(kernel_.shape, h, rescaled_) - self_pairs_ * kernel_.shape(0);
    return (weighted_sums(kernel_.self_convolution, h, nodes_.mass) - 2 * left_out) / h;
  }

  /// Adds what the pairs that cross an edge during the scan give at each of its bandwidths.
  void add_entries(const Edge& edge, double step, Scan& scan) const {
    const std::vector<double>&x = nodes_.x, &mass = nodes_.mass;
    const std::vector<double>& other = edge.left_out ? rescaled_ : mass;
    const double low = scan.bandwidths[0], near = edge.position * low;
    const double far = edge.position * scan.bandwidths[kSteps], steps_per_unit = low / step;
    std::vector<Cubic> entering(kSteps + 1);
    for (std::size_t i = 0, first = 0; i < x.size() && step > 0; ++i) {
      if (i % 256 == 0) checkpoint();
      while (first < x.size() && x[first] - x[i] <= near) ++first;
      for (std::size_t j = first; j < x.size() && x[j] - x[i] <= far; ++j) {
        const double y = (x[j] - x[i] - near) * (1 / near);
        const double weight = mass[i] * other[j] + other[i] * mass[j];
        Cubic& sums = entering[static_cast<int>(std::min<double>(kSteps, y * steps_per_unit + 1))];
        sums[0] += weight;
        sums[1] += weight * y;
        sums[2] += weight * y * y;
        sums[3] += weight * y * y * y;
      }
    }
    Cubic inside{};
    const auto [a, b, c, d] = edge.gain;
    for (std::size_t k = 1; k <= kSteps; ++k) {
      for (std::size_t p = 0; p < 4; ++p) inside[p] += entering[k][p];
      // distance / (position h) - 1 = r y + s
      const double r = low / scan.bandwidths[k], s = r - 1;
      const double gained = inside[0] * (a + s * (b + s * (c + s * d))) +
                            r * (inside[1] * (b + s * (2 * c + 3 * s * d)) +
                                 r * (inside[2] * (c + 3 * s * d) + r * inside[3] * d));
      scan.scores[k] += gained * r / low;
    }
  }

  const Nodes& nodes_;
  const Kernel& kernel_;
  std::vector<double> rescaled_, sums_;
  double self_pairs_ = 0;
  std::vector<Edge> edges_;
};

}  // namespace

double exact_minimum(const Nodes& nodes, const Kernel& kernel, std::vector<Interval> intervals) {
  ExactScore score(nodes, kernel);
  // At a smooth minimum the error is the square of the step; at a jump, the step itself.
  const double last_step = score.jumps() ? 1e-10 : 1e-6;
  for (int round = 0;; ++round) {
    std::vector<Scan> scans;
    double widest = 0;
    for (const auto [low, high] : intervals) {
      const double parts = std::max(std::ceil(std::log(high / low) / kWidestInterval), 1.0);
      const double ratio = std::pow(high / low, 1 / parts);
      for (double part = 0; part < parts; ++part) {
        scans.push_back(score.scan({low * std::pow(ratio, part), low * std::pow(ratio, part + 1)}));
      }
      widest = std::max(widest, ratio - 1);
    }
    if (score.smooth()) return interpolated_minimum(best_scan(scans));
    if (widest < last_step * kSteps || round == 5)
      return score.clear_of_jumps(best_bandwidth(scans));
    intervals = contenders(scans, 2);
  }
}

}  // namespace evidens::bandwidth
