#include "bandwidth/search.hpp"

#include <algorithm>
#include <cmath>

#include "support/interrupt.hpp"

namespace evidens::bandwidth {
namespace {

/// Bounds the work on a criterion that is flat to rounding.
constexpr std::size_t kMostContenders = 16;

double least_score(const Scan& scan) { return scan.scores[index_of_least(scan.scores)]; }

}  // namespace

const Scan& best_scan(const std::vector<Scan>& scans) {
  return *std::ranges::min_element(scans, {}, least_score);
}

std::size_t index_of_least(const std::vector<double>& scores) {
  return static_cast<std::size_t>(std::ranges::min_element(scores) - scores.begin());
}

double best_bandwidth(const std::vector<Scan>& scans) {
  const Scan& scan = best_scan(scans);
  return scan.bandwidths[index_of_least(scan.scores)];
}

double interpolated_minimum(const Scan& scan) {
  const std::vector<double>&h = scan.bandwidths, &scores = scan.scores;
  const std::size_t i = index_of_least(scores);
  if (i == 0 || i + 1 == h.size()) return h[i];
  const double fall = scores[i - 1] - scores[i], rise = scores[i + 1] - scores[i];
  return fall + rise > 0 ? h[i] + (h[i + 1] - h[i - 1]) * (fall - rise) / (4 * (fall + rise))
                         : h[i];
}

Scan scan_ladder(const Criterion& criterion, double start, Interval limits, int per_octave,
                 const Stop& low_enough, const Stop& high_enough) {
  Scan scan;
  double best_h = start, best_score = kInfinity;
  const auto visit = [&](double rung) {
    const double h = std::fmin(std::fmax(std::exp2(rung / per_octave), limits.low), limits.high);
    const double score = criterion(h);
    scan.bandwidths.push_back(h);
    scan.scores.push_back(score);
    if (score < best_score) {
      best_h = h;
      best_score = score;
    }
    return h;
  };
  const double within = std::fmin(std::fmax(start, limits.low), limits.high);
  const double first = std::floor(per_octave * std::log2(within) + 1e-6);
  for (double rung = first;; --rung) {
    const double h = visit(rung);
    if (h <= limits.low * (1 + 1e-9) || h < 1e-100 || low_enough(h, best_h, best_score)) break;
  }
  std::ranges::reverse(scan.bandwidths);
  std::ranges::reverse(scan.scores);
  for (double rung = first + 1; scan.bandwidths.back() < std::fmin(limits.high, 1e100); ++rung) {
    const double h = visit(rung);
    if (high_enough(h, best_h, best_score)) break;
  }
  return scan;
}

std::vector<Scan> scan_intervals(const Criterion& criterion, const std::vector<Interval>& intervals,
                                 double step) {
  std::vector<Scan> scans;
  for (const auto [low, high] : intervals) {
    Scan& scan = scans.emplace_back();
    const double width = std::log(high / low);
    const double steps = std::fmin(std::fmax(std::ceil(width / step - 0.01), 4), 4096);
    for (double k = 0; k <= steps; ++k) {
      checkpoint();
      scan.bandwidths.push_back(k == steps ? high : low * std::exp(width * k / steps));
      scan.scores.push_back(criterion(scan.bandwidths.back()));
    }
  }
  return scans;
}

std::vector<Interval> contenders(const std::vector<Scan>& scans, double caution, double hidden) {
  double best = kInfinity;
  for (const Scan& scan : scans) {
    for (std::size_t i = 0; i < scan.scores.size(); ++i)
      best = std::min(best, scan.scores[i] + hidden / scan.bandwidths[i]);
  }
  std::vector<std::pair<double, Interval>> found;
  for (const auto& scan : scans) {
    const std::vector<double>&h = scan.bandwidths, &scores = scan.scores;
    const std::size_t last = h.size() - 1;
    std::vector<double> bends(last + 5);
    for (std::size_t i = 1; i < last; ++i) {
      bends[i + 2] = std::abs(scores[i - 1] - 2 * scores[i] + scores[i + 1]);
    }
    for (std::size_t i = 0; i <= last; ++i) {
      const double bend =
          std::max({bends[i], bends[i + 1], bends[i + 2], bends[i + 3], bends[i + 4]});
      if (scores[i] > best + std::min(caution * bend, scan.deepest_dip) + hidden / h[i]) continue;
      const Interval around{h[i - (i > 0)], h[i + (i < last)]};
      if (!found.empty() && around.low <= found.back().second.high &&
          around.low >= found.back().second.low) {
        found.back() = {std::min(found.back().first, scores[i]),
                        {found.back().second.low, around.high}};
      } else {
        found.emplace_back(std::fmin(scores[i], kInfinity), around);
      }
    }
  }
  // Scores that overflowed leave none.
  if (found.empty()) return {{best_bandwidth(scans), best_bandwidth(scans)}};
  std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.first; });
  std::vector<Interval> intervals;
  for (const auto& entry : found) {
    if (intervals.size() < kMostContenders) intervals.push_back(entry.second);
  }
  return intervals;
}

}  // namespace evidens::bandwidth
