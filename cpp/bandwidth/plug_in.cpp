#include <numbers>
#include <numeric>

#include "bandwidth/pairs.hpp"
#include "bandwidth/selectors.hpp"

namespace evidens::bandwidth {
namespace {

/// The Gaussian bandwidth with the least asymptotic error, given the density's curvature.
double optimal_bandwidth(double curvature, double size) {
  return gaussian_kernel().canonical_scale * std::pow(size * curvature, -0.2);
}

/// The log of h over the optimal bandwidth, kept finite for the root finder.
double log_excess(double h, double curvature, double size) {
  return std::fmin(std::fmax(std::log(h / optimal_bandwidth(curvature, size)), -100), 100);
}

/// The pilot whose bias cancels the self-pairs in the roughness of `order`, given the next order's.
double pilot_for(int order, double next_roughness, double size) {
  const double self_pair = odd_product(order) * kde::kNormalPeak;
  return std::pow(2 * self_pair / (size * next_roughness), 1.0 / (2 * order + 3));
}

/// The zero of `excess` between points `i` and `i + 1` of a scan, by false position in log h.
double zero_after(const Criterion& excess, const Curve& scan, std::size_t i) {
  double a = std::log(scan.bandwidths[i]), b = std::log(scan.bandwidths[i + 1]);
  double at_a = scan.scores[i], at_b = scan.scores[i + 1];
  for (int round = 0; round < 30 && std::abs(at_b) > 1e-12 && at_a != at_b; ++round) {
    const double next = b - at_b * (b - a) / (at_b - at_a), at_next = excess(std::exp(next));
    if ((at_next < 0) == (at_b < 0)) {
      at_a /= 2;
    } else {
      a = b;
      at_a = at_b;
    }
    b = next;
    at_b = at_next;
  }
  return std::exp(b);
}

/// The first index at which the scores rise through zero, or the number of scores if none.
std::size_t first_crossing(const std::vector<double>& scores) {
  const auto rises = [](double a, double b) { return a < 0 && b >= 0; };
  return static_cast<std::size_t>(std::ranges::adjacent_find(scores, rises) - scores.begin());
}

/// Raises the lower limit until the kernel spans a least share of the pairs. Without it, a density
/// with an infinite peak would get a bandwidth that leaves the rest of the curve as noise.
Interval without_finest_detail(const Problem& problem, Pairs& pairs) {
  const auto [low, high] = problem.limits;
  const double least = least_share(problem.summary.rows);
  const auto excess = [&](double h) {
    return std::log(std::fmax(h * pairs.mean(normal_derivative(0), h) / least, 1e-3));
  };
  double h = std::clamp(kLeastCells * problem.summary.fine_width, low, high), here = excess(h);
  const double step = here < 0 ? std::numbers::sqrt2 : 1 / std::numbers::sqrt2;
  for (int turn = 0; turn < 200 && h != (here < 0 ? high : low); ++turn) {
    const double next = std::clamp(h * step, low, high), there = excess(next);
    if ((there < 0) != (here < 0)) {
      return {std::clamp(h * std::pow(next / h, here / (here - there)), low, high), high};
    }
    h = next;
    here = there;
  }
  return {h, high};
}

/// Terrell's bound: no density with this variance has a larger optimal bandwidth.
double oversmoothed(double deviation, double size) {
  return 1.144 * deviation * std::pow(size, -0.2);
}

/// The standard deviation of the nodes and their images.
double deviation_of(const Summary& summary) {
  const Nodes& nodes = summary.nodes;
  const Domain& domain = summary.domain;
  if (domain.span() < kInfinity) return kInfinity;
  const double total = sum_of(nodes.mass);
  double centre = std::isinf(domain.low) ? domain.high : domain.low;
  if (domain.open())
    centre = std::transform_reduce(nodes.x.begin(), nodes.x.end(), nodes.mass.begin(), 0.0) / total;
  const double squares = std::transform_reduce(
      nodes.x.begin(), nodes.x.end(), nodes.mass.begin(), 0.0, std::plus(),
      [&](double x, double mass) { return mass * (x - centre) * (x - centre); });
  return std::sqrt(squares / total);
}

/// Where cross-validation scores with an error of about `noise` / sqrt(h) are least. Each is first
/// raised by some errors, so that a chance dip at a small h does not win. Bandwidths that then come
/// within the error of the best are averaged, so that the result moves smoothly with the data.
double cautious_minimum(const Curve& scan, double noise) {
  std::vector<double> raised = scan.scores;
  for (std::size_t i = 0; i < raised.size(); ++i)
    raised[i] += 2.5 * noise / std::sqrt(scan.bandwidths[i]);
  const std::size_t best = index_of_least(raised);
  const double tolerance = 0.4 * noise / std::sqrt(scan.bandwidths[best]);
  double logs = 0, total = 0;
  for (std::size_t i = 0; i < raised.size(); ++i) {
    const double weight = std::exp((raised[best] - raised[i]) / tolerance);
    logs += weight * std::log(scan.bandwidths[i]);
    total += weight;
  }
  return std::exp(logs / total);
}

const Stop kAtOnce = [](double, double, double) { return true; };

}  // namespace

Selection automatic(const Problem& problem) {
  const Summary& summary = problem.summary;
  Pairs pairs(summary, problem.effective_size, {summary.tied ? 4 : kLeastCells, kGaussianReach});
  const Interval limits = without_finest_detail(problem, pairs);
  // The risk is above -2 K(0) / h, or twice that beside a bound.
  const double bound = (summary.domain.open() ? 2 : 4) * kde::kNormalPeak;
  // Among few observations, a score that is raised for its noise may yet be beaten further on.
  const Stop beaten = [&](double h, double best_h, double best) {
    const double raised = best + 5 * std::sqrt(std::abs(best) / best_h) / pairs.size();
    return -(h * summary.peakedness < 16 ? raised : best) * h > bound;
  };
  Scan scan = scan_ladder([&](double h) { return pairs.risk(problem.kernel, h); }, limits.low,
                          limits, 4, kAtOnce, beaten);
  const std::size_t best = index_of_least(scan.scores);
  const double peakedness = std::max(-scan.scores[best], 1e-9);
  const double start =
      cautious_minimum(scan, std::sqrt(peakedness) / pairs.size_at(scan.bandwidths[best]));
  const double size = pairs.size_at(start);
  // Begin as if the data were normal, with the deviation for which `start` is optimal.
  double roughness = normal_roughness(4, start / optimal_bandwidth(normal_roughness(2, 1), size));
  for (const int order : {3, 2}) {
    roughness = pairs.roughness(order, pilot_for(order, roughness, size), size);
  }
  const double ceiling = 1.25 * std::min(start, oversmoothed(deviation_of(summary), pairs.size()));
  const double h = std::min(optimal_bandwidth(roughness, size), ceiling);
  return {std::clamp(h, limits.low, limits.high), Rule::automatic, std::move(scan)};
}

Selection sheather_jones(const Problem& problem) {
  const double deviation = problem.deviation;
  Pairs pairs(problem.summary, problem.effective_size, {24, kGaussianReach});
  const auto roughness = [&](int order, double pilot, double size) {
    return pairs.roughness(order, pilot, std::max(size - 1, size / 2));
  };
  const double size = pairs.size_at(deviation * std::pow(pairs.size(), -0.2));
  const double ratio = roughness(2, 1.24 * deviation * std::pow(size, -1.0 / 7), size) /
                       roughness(3, 1.23 * deviation * std::pow(size, -1.0 / 9), size);
  const Criterion excess = [&](double h) {
    const double pilot = 1.357 * std::pow(ratio, 1.0 / 7) * std::pow(h, 5.0 / 7);
    return log_excess(h, roughness(2, pilot, size), size);
  };
  // The zero nearest to the oversmoothed bandwidth, from below if there is one.
  Scan scan = scan_ladder(
      excess, oversmoothed(deviation, size), problem.limits, 4,
      [](double, double, double least) { return least < 0; },
      [&](double h, double, double) { return !(excess(h) < 0); });
  const std::size_t i = first_crossing(scan.scores);
  const double h = i < scan.scores.size() ? zero_after(excess, scan, i)
                   : scan.scores[0] < 0   ? scan.bandwidths.back()
                                          : scan.bandwidths.front();
  return {h, Rule::sj, std::move(scan)};
}

std::optional<Selection> improved_sheather_jones(const Problem& problem) {
  constexpr int kStages = 7;
  using std::numbers::sqrt2;
  Pairs pairs(problem.summary, problem.effective_size, {5, kGaussianReach});
  double latest = 0;
  const Criterion excess = [&](double h) {
    const double size = pairs.size_at(h);
    double roughness = pairs.roughness(kStages, sqrt2 * h, size);
    for (int order = kStages - 1; order >= 2; --order) {
      const double share = (1 + std::pow(0.5, order + 0.5)) / 3;
      roughness = pairs.roughness(order, sqrt2 * pilot_for(order, roughness / share, size), size);
    }
    return latest = log_excess(h, roughness, size);
  };
  Interval limits = without_finest_detail(problem, pairs);
  limits.high = std::clamp(1 / problem.summary.peakedness, limits.low, limits.high);
  Scan scan = scan_ladder(excess, limits.low, limits, 4, kAtOnce,
                          [&](double, double, double) { return latest >= 0; });
  if (scan.scores[0] >= 0) return Selection{limits.low, Rule::isj, std::move(scan)};
  const std::size_t i = first_crossing(scan.scores);
  if (i == scan.scores.size()) return std::nullopt;
  return Selection{zero_after(excess, scan, i), Rule::isj, std::move(scan)};
}

}  // namespace evidens::bandwidth
