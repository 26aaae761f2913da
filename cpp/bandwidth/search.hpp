#pragma once

// Finding the global minimum of a criterion that may be jagged.

#include <functional>
#include <vector>

#include "bandwidth/select.hpp"

namespace evidens::bandwidth {

struct Interval {
  double low, high;
};

/// A criterion at evenly spaced bandwidths.
struct Scan : Curve {
  /// If known, a bound on how far the criterion dips between neighbours.
  double deepest_dip = kInfinity;
};

using Criterion = std::function<double(double h)>;

/// Scans the rungs 2^(k / per_octave) within `limits`, from `start` down until `low_enough` and
/// then up until `high_enough`. Each is told a bandwidth and the best bandwidth and score so far.
using Stop = std::function<bool(double h, double best_h, double best_score)>;
Scan scan_ladder(const Criterion& criterion, double start, Interval limits, int per_octave,
                 const Stop& low_enough, const Stop& high_enough);

/// Scans each interval in relative steps of at most `step`.
std::vector<Scan> scan_intervals(const Criterion& criterion, const std::vector<Interval>& intervals,
                                 double step);

/// Where the minimum may lie: around each scanned point that is within `caution` times its local
/// second differences of the best. Those measure curvature and jaggedness alike. The scores may
/// also be off by `hidden` / h. The most promising come first.
std::vector<Interval> contenders(const std::vector<Scan>& scans, double caution, double hidden = 0);

std::size_t index_of_least(const std::vector<double>& scores);

/// The scan that holds the least score, and the bandwidth there.
const Scan& best_scan(const std::vector<Scan>& scans);
double best_bandwidth(const std::vector<Scan>& scans);

/// The minimum of the parabola through the least score and its neighbours.
double interpolated_minimum(const Scan& scan);

}  // namespace evidens::bandwidth
