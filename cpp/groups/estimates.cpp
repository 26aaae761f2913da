#include "groups/estimates.hpp"

#include <algorithm>
#include <limits>

#include "kde/binned_sums.hpp"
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

/// The points from `low` to `high`.
std::span<const double> between(std::span<const double> points, double low, double high) {
  const auto first = std::lower_bound(points.begin(), points.end(), low);
  return {first, std::upper_bound(first, points.end(), high)};
}

/// Adds each row's terms to the points within its reach.
void add_terms(const bandwidth::Sample& sample, const kde::Shape& shape, double h, double reach,
               std::span<const double> points, double* sums) {
  constexpr std::size_t kBlock = 256;
  double u[kBlock], terms[kBlock];
  for (std::size_t row = 0; row < sample.values.size; ++row) {
    const double value = sample.values[row], weight = sample.weights ? sample.weights[row] : 1;
    for (auto near = between(points, value - reach, value + reach); !near.empty();) {
      const std::size_t count = std::min(near.size(), kBlock);
      for (std::size_t j = 0; j < count; ++j) u[j] = (near[j] - value) / h;
      EVIDENS_DISPATCH(kde::shape_values)(shape, {u, count}, terms);
      double* to = sums + (near.data() - points.data());
      for (std::size_t j = 0; j < count; ++j) to[j] += weight * terms[j];
      near = near.subspan(count);
    }
  }
}

/// Whether a group is so small that its terms take less time than setting up cells.
bool has_few_terms(const bandwidth::Sample& sample, double h, double reach,
                   std::span<const double> points) {
  const auto rows = static_cast<double>(sample.values.size);
  const double typical = sample.values[sample.values.size / 2];
  const double terms = rows * (20 + between(points, typical - reach, typical + reach).size());
  return terms < 1000 + 15 * std::min((sample.high - sample.low) / h, 1000.0);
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
    const std::span near = between(points, sample.low - reach, sample.high + reach);
    const std::span<double> sums = row.subspan(near.data() - points.data(), near.size());
    std::fill(row.begin(), row.end(), 0.0);
    if (has_few_terms(sample, h, reach, near)) {
      add_terms(sample, shape, h, reach, near, sums.data());
    } else {
      const kde::Observations data{sample.values, sample.weights, sample.low, sample.high};
      kde::binned_sums(data, {&shape, 1}, h, near, sums.data());
    }
    const double per_weight = 1 / sample.total_weight, per_unit = 1 / h;
    for (double& value : sums) value = value * per_weight * per_unit;
  });
}

}  // namespace evidens::groups
