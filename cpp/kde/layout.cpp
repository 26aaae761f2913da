#include "kde/layout.hpp"

#include <algorithm>
#include <bit>

namespace evidens::kde {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargest = std::numeric_limits<double>::max();

/// The neighbour of a finite `value`, above it or below; faster than std::nextafter.
double next_double(double value, bool upward) {
  if (value == 0) return (upward ? 1 : -1) * std::numeric_limits<double>::denorm_min();
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<double>((value > 0) == upward ? bits + 1 : bits - 1);
}

/// The least value whose rounded difference from `point` is below `threshold`.
double crossing(double point, double threshold) {
  // The guess is within two units in the last place.
  const double half_step = (threshold - next_double(threshold, false)) / 2;
  double edge = std::clamp((point - threshold) + half_step, -kLargest, kLargest);
  edge = point - edge >= threshold && edge < kLargest ? next_double(edge, true) : edge;
  for (int step = 0; step < 3 && point - next_double(edge, false) < threshold; ++step) {
    edge = next_double(edge, false);
  }
  for (int step = 0; step < 3 && edge < kLargest && point - edge >= threshold; ++step) {
    edge = next_double(edge, true);
  }
  return edge;
}

}  // namespace

std::vector<double> crossings(const Observations& data, const Shape& shape, double bandwidth,
                              std::span<const double> points) {
  std::vector<double> edges, more, merged;
  for (std::size_t index = 0; index < shape.breaks.size(); ++index) {
    const double threshold = shape.threshold(index, bandwidth);
    more.clear();
    for (const double point : points) {
      if (point - data.low >= threshold && point - data.high < threshold) {
        more.push_back(crossing(point, threshold));
      }
    }
    merged.resize(edges.size() + more.size());
    std::merge(edges.begin(), edges.end(), more.begin(), more.end(), merged.begin());
    edges.swap(merged);
  }
  edges.insert(edges.begin(), data.low);
  edges.push_back(next_double(data.high, true));
  // Keeping only increases also drops what unsorted points would put out of order.
  double last = -kInfinity;
  std::erase_if(edges, [&](double edge) {
    if (!(edge > last)) return true;
    last = edge;
    return false;
  });
  return edges;
}

std::optional<UnevenCells> grid_cells(const Observations& data, const Shape& shape,
                                      double bandwidth, std::span<const double> points) {
  const std::size_t count = shape.breaks.size();
  const auto steps = static_cast<double>(points.size() - 1);
  const double period = (points.back() - points.front()) / steps;
  const double reach = shape.breaks.back() * bandwidth;
  const double low = std::max(data.low, points.front() - reach) - period;
  const double high = std::min(data.high, points.back() + reach) + period;
  const double magnitude = std::max(-points.front(), points.back()) + reach + 2 * period;
  // Anchors on the pattern are rounded, and that must stay below 1e-11 bandwidths.
  if (count > EdgePattern::kMaxPhases || !(magnitude < 2e4 * bandwidth) ||
      !(magnitude < 1e9 * period) || !(low < high && high - low < 4 * steps * period)) {
    return {};
  }
  const double slack = 2e-15 * magnitude;
  for (std::size_t j = 0; j < points.size(); ++j) {
    if (!(std::abs(points.front() + static_cast<double>(j) * period - points[j]) <= slack))
      return {};
  }

  // A break's crossings lie `shift` periods after the points' lower ends of support.
  const double first_turn = std::floor((low - (points.front() - reach)) / period);
  std::vector<std::pair<double, std::size_t>> phases;
  const auto shift = [&](std::size_t index) {
    return (reach - shape.breaks[index] * bandwidth) / period;
  };
  for (std::size_t index = 0; index < count; ++index) {
    phases.emplace_back(shift(index) - std::floor(shift(index)), index);
  }
  std::sort(phases.begin(), phases.end());
  EdgePattern pattern{
      points.front() - reach + first_turn * period, period, 4 * slack / period, count, {}};
  for (std::size_t i = 0; i < count; ++i) pattern.phases[i] = phases[i].first;

  std::vector<double> edges(count * static_cast<std::size_t>((high - pattern.origin) / period + 2));
  pattern.fill(edges.data(), edges.size());
  for (std::size_t phase = 0; phase < count; ++phase) {
    const std::size_t index = phases[phase].second;
    const double threshold = shape.threshold(index, bandwidth);
    auto j = static_cast<std::ptrdiff_t>(first_turn - std::floor(shift(index)));
    for (std::size_t i = phase; i < edges.size(); i += count, ++j) {
      if (static_cast<std::size_t>(j) < points.size()) edges[i] = crossing(points[j], threshold);
    }
  }
  // Phases that nearly coincide can leave neighbours out of order.
  for (std::size_t i = 1; i < edges.size(); ++i) {
    for (std::size_t k = i; k > 0 && edges[k] < edges[k - 1]; --k)
      std::swap(edges[k], edges[k - 1]);
  }
  return UnevenCells(edges, data.values, pattern);
}

std::optional<std::vector<Run>> lattice_runs(const Observations& data,
                                             std::span<const double> points, double reach,
                                             double width) {
  const auto index_of = [&](double value) -> std::size_t {
    return std::partition_point(points.begin(), points.end(),
                                [=](double at) { return at < value; }) -
           points.begin();
  };
  const std::size_t begin = index_of(data.low - reach);
  const std::size_t end = index_of(next_double(std::min(data.high + reach, kLargest), true));
  std::vector<Run> runs;
  if (begin >= end) return runs;
  const auto lowest = [&](std::size_t j) { return std::max(points[j] - reach, data.low); };
  const auto highest = [&](std::size_t j) { return std::min(points[j] + reach, data.high); };

  // One run bins faster than several, so gaps are bridged if their cells are cheap beside the rest.
  const double cheap =
      8.0 * static_cast<double>(end - begin) + static_cast<double>(data.values.size) / 16;
  const bool is_one_run = highest(end - 1) - lowest(begin) < cheap * width;
  for (std::size_t first = begin, last, cells = 0; first < end; first = last + 1) {
    last = is_one_run ? end - 1 : first;
    while (last + 1 < end && points[last + 1] - points[last] < 3 * reach) ++last;
    const double low = lowest(first), high = highest(last);
    if (!EvenCells::can_cover(low, high, width)) return {};
    runs.push_back({EvenCells::over(low, high, width), first, last + 1, cells});
    cells += runs.back().cells.count + 1;
  }
  return runs;
}

}  // namespace evidens::kde
