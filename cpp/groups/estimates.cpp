#include "groups/estimates.hpp"

#include <algorithm>
#include <limits>

#include "groups/sums.hpp"
#include "support/scan.hpp"
#include "support/threads.hpp"

namespace evidens::groups {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Runs body(group) for each. A group that holds much of the data gets all the threads to itself.
template <class Body>
void for_each_group(const Groups& groups, double nanoseconds, Body body) {
  const int threads = threads_for(nanoseconds);
  const std::size_t large = std::max<std::size_t>(groups.rows() / (4 * threads), 1 << 18);
  const auto is_large = [&](std::size_t g) {
    return groups.starts[g + 1] - groups.starts[g] > large;
  };
  for (std::size_t g = 0; g < groups.count(); ++g) {
    if (is_large(g)) body(g);
  }
  parallel_for(groups.count(), threads, [&](std::size_t g, int) {
    if (!is_large(g)) body(g);
  });
}

/// A group that is not empty, with its extent and total weight.
bandwidth::Sample sample_of(const Groups& groups, std::size_t g) {
  const std::size_t begin = groups.starts[g], size = groups.starts[g + 1] - begin;
  const Column values = Column::of(&groups.values[begin], size);
  const Extent extent = scan(values, 1)[0];
  const auto rows = static_cast<double>(size);
  if (!groups.weights) return {values, {}, extent.low, extent.high, rows, rows, rows};
  const Column weights = Column::of(groups.weights + begin, size);
  const Extent weight = scan(weights, 1)[0];
  const double kish_size = weight.sum * (weight.sum / weight.sum_of_squares);
  return {values, weights, extent.low, extent.high, weight.sum, kish_size, kish_size};
}

}  // namespace

void group_bandwidths(const Groups& groups, const bandwidth::Settings& settings,
                      std::optional<double> effective_size, double* bandwidths,
                      std::int32_t* failures) {
  for_each_group(groups, 20.0 * groups.rows() + 2e4 * groups.count(), [&](std::size_t g) {
    bandwidths[g] = kNan;
    failures[g] = 0;
    if (groups.starts[g] == groups.starts[g + 1]) return;
    bandwidth::Sample sample = sample_of(groups, g);
    sample.effective_size = effective_size.value_or(sample.kish_size);
    const bandwidth::Selection selection = bandwidth::select(sample, settings);
    failures[g] = static_cast<std::int32_t>(selection.failure);
    if (selection.failure == bandwidth::Failure::none) bandwidths[g] = selection.bandwidth;
  });
}

void group_densities(const Groups& groups, const kde::Shape& shape,
                     std::span<const double> bandwidths, const GroupPoints& all_points,
                     double* out) {
  const double nanoseconds = 10.0 * groups.rows() + 30.0 * all_points.before(groups.count());
  for_each_group(groups, nanoseconds, [&](std::size_t g) {
    const std::span points = all_points.of(g);
    const std::span<double> row(out + all_points.before(g), points.size());
    if (points.empty()) return;
    const double h = bandwidths[g];
    if (groups.starts[g] == groups.starts[g + 1] || !(h >= 1e-306 && h <= 1e306)) {
      return std::fill(row.begin(), row.end(), kNan);
    }
    const bandwidth::Sample sample = sample_of(groups, g);
    group_sums({sample.values, sample.weights, sample.low, sample.high}, shape, h,
               sample.total_weight, points, row.data());
  });
}

}  // namespace evidens::groups
