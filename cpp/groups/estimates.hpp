#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bandwidth/select.hpp"
#include "kde/shape.hpp"

namespace evidens::groups {

/// Samples laid end to end: group g has the rows from starts[g] up to starts[g + 1].
struct Groups {
  std::span<const double> values;
  /// Null for equal weights.
  const double* weights;
  std::vector<std::size_t> starts;

  std::size_t count() const { return starts.size() - 1; }
  std::size_t rows() const { return starts.back() - starts.front(); }
};

/// Increasing points: all of them for every group, or, if there are starts, a run for each.
struct GroupPoints {
  std::span<const double> points;
  std::vector<std::size_t> starts;

  std::span<const double> of(std::size_t g) const {
    return starts.empty() ? points : points.subspan(starts[g], starts[g + 1] - starts[g]);
  }
  /// The number of sums for the groups before g.
  std::size_t before(std::size_t g) const { return starts.empty() ? g * points.size() : starts[g]; }
};

/// Runs the selector on each group, with Kish's size unless one is stated. A group that fails gets
/// NaN and its `bandwidth::Failure`, and an empty one only NaN.
void group_bandwidths(const Groups& groups, const bandwidth::Settings& settings,
                      std::optional<double> effective_size, double* bandwidths,
                      std::int32_t* failures);

/// Each group's weighted mean of S((point - x) / its bandwidth) at its points, over that
/// bandwidth, end to end in `out`. A group that is empty or has no valid bandwidth gets NaN.
/// Threaded across groups, or within each if they are few.
void group_densities(const Groups& groups, const kde::Shape& shape,
                     std::span<const double> bandwidths, const GroupPoints& points, double* out);

}  // namespace evidens::groups
