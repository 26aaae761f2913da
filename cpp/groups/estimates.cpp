#include "groups/estimates.hpp"

#include <algorithm>
#include <limits>

#include "groups/box_sums.hpp"
#include "kde/binned_sums.hpp"
#include "support/scan.hpp"
#include "support/threads.hpp"

namespace evidens::groups {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// Up to these sizes, `add_box_sums` is faster than a sweep, and as accurate.
constexpr double kMostBoxedRows = 20000, kMostBoxes = 4096, kPointsPerBox = 12;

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

/// Fills `sums`, which start at zero, by the faster of the two methods that suit the group.
void sum_group(const bandwidth::Sample& sample, const kde::Shape& shape, double h,
               std::span<const double> points, double* sums) {
  const double unit = h * shape.scale, boxes = (sample.high - sample.low) / unit + 2;
  const auto rows = static_cast<double>(sample.values.size);
  const double width = kde::EvenCells::usable_width(unit);
  const bool by_boxes = kde::EvenCells::can_cover(sample.low, sample.high, width) &&
                        shape.gaussian() && shape.terms <= 2 && rows < kMostBoxedRows &&
                        boxes < std::min(2 * rows + 64, kMostBoxes) &&
                        static_cast<double>(points.size()) < kPointsPerBox * (boxes + 16);
  if (!by_boxes) {
    return kde::binned_sums({sample.values, sample.weights, sample.low, sample.high}, {&shape, 1},
                            h, points, sums);
  }
  const auto cells = kde::EvenCells::over(sample.low, sample.high, width);
  const kde::PowerSums powers = bin_powers(sample.values, sample.weights, cells, unit, kBoxTerms);
  std::vector<double> positions(points.begin(), points.end());
  for (double& position : positions) position = (position - cells.origin) * (1 / unit);
  EVIDENS_DISPATCH(add_box_sums)(powers, width / unit, shape, positions, sums);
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
    // Shared points mostly lie beyond the reach of any one group.
    const double reach = 1.01 * h * shape.scale * (shape.gaussian() ? shape.gaussian_reach() : 1);
    const auto first = std::lower_bound(points.begin(), points.end(), sample.low - reach);
    const auto last = std::upper_bound(first, points.end(), sample.high + reach);
    const std::span<double> near = row.subspan(first - points.begin(), last - first);
    std::fill(row.begin(), row.end(), 0.0);
    if (near.empty()) return;
    sum_group(sample, shape, h, {first, last}, near.data());
    const double per_weight = 1 / sample.total_weight, per_unit = 1 / h;
    for (double& value : near) value = value * per_weight * per_unit;
  });
}

}  // namespace evidens::groups
