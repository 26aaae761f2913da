#include "sketch/coarsen.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

namespace evidens::sketch {
namespace {

[[gnu::always_inline]] inline void append(Points& points, double value, double weight) {
  if (!(weight > 0)) return;
  if (!points.values.empty() && value <= points.values.back()) {
    points.weights.back() += weight;
  } else {
    points.values.push_back(value);
    points.weights.push_back(weight);
  }
}

Points with_room_for(std::size_t count) {
  Points points;
  points.values.reserve(count);
  points.weights.reserve(count);
  return points;
}

/// A smaller variance, in widths, is rounding in a cell that holds one value.
constexpr double kLeastVariance = 1e-10;

/// The Gauss rule of the power sums of a cell that starts at `left`. Returns their variance.
double append_rule(Points& points, const double* powers, double left, double width) {
  const double weight = powers[0], mean = powers[1] / weight;
  const double variance = powers[2] / weight - mean * mean;
  const auto position = [&](double t) { return left + width * std::clamp(t + 0.5, 0.0, 1.0); };
  if (!(variance > kLeastVariance)) {
    append(points, position(mean), weight);
    return kLeastVariance;
  }
  const double skew = (powers[3] / weight - mean * (3 * variance + mean * mean)) / (2 * variance);
  const double gap = std::sqrt(skew * skew + variance);
  const double lower = position(mean + skew - gap), upper = position(mean + skew + gap);
  if (!(lower < upper)) {
    append(points, lower, weight);
    return variance;
  }
  // At a large offset the positions round; shares taken from the rounded ones keep the mean.
  const double share = ((mean + 0.5) * width - (lower - left)) / (upper - lower);
  const double upper_weight = weight * std::clamp(share, 0.0, 1.0);
  append(points, lower, weight - upper_weight);
  append(points, upper, upper_weight);
  return variance;
}

/// The level of the least dyadic cell that holds two different values; kLevels if their signs
/// differ. Negative values mirror positive ones.
std::size_t common_level(double a, double b) {
  const auto first = std::bit_cast<std::uint64_t>(a), second = std::bit_cast<std::uint64_t>(b);
  if ((first ^ second) >> 63) return kLevels;
  const std::uint64_t exponent = std::max<std::uint64_t>(std::max(first, second) >> 52 & 0x7ff, 1);
  const std::uint64_t differing = std::min<std::uint64_t>(std::bit_width(first ^ second), 53);
  return exponent - 1 + differing;
}

class Coarsening {
 public:
  Coarsening(const SortedPoints& points, std::span<const double> allowed, std::span<double> merged)
      : values_(points.values),
        weights_(points.weights),
        allowed_(allowed),
        merged_(merged),
        result_(with_room_for(values_.size())) {}

  Points run() {
    for (std::size_t begin = 0; begin < values_.size();) begin = take_cell(begin);
    return std::move(result_);
  }

 private:
  /// Grows a cell from the point at `begin`, level by level, while it is light enough and does not
  /// reach back over the point before. Returns where the cell ends.
  std::size_t take_cell(std::size_t begin) {
    const double first = values_[begin];
    const std::size_t ceiling = begin ? common_level(values_[begin - 1], first) : kLevels;
    std::size_t end = begin + 1, level = 0, growing = 0, next = end;
    for (double weight = weights_[begin]; true; weight += weights_[next++]) {
      const std::size_t joins =
          next < values_.size() ? common_level(first, values_[next]) : kLevels;
      if (joins > growing) {  // the cell at level `growing` is complete
        end = next;
        level = growing;
        growing = joins;
      }
      if (growing >= std::min(ceiling, kLevels) || weight + weights_[next] > allowed_[growing])
        break;
    }
    emit(begin, end, level);
    return end;
  }

  void emit(std::size_t begin, std::size_t end, std::size_t level) {
    if (end - begin <= 2) {
      for (std::size_t i = begin; i < end; ++i) append(result_, values_[i], weights_[i]);
      return;
    }
    const double left = values_[begin], width = values_[end - 1] - left;
    std::array<double, 4> powers{};
    for (std::size_t i = begin; i < end; ++i) {
      const double t = (values_[i] - left) / width - 0.5;
      double term = weights_[i];
      for (double& power : powers) power += std::exchange(term, term * t);
    }
    append_rule(result_, powers.data(), left, width);
    merged_[level] = std::max(merged_[level], powers[0]);
  }

  std::span<const double> values_, weights_, allowed_;
  std::span<double> merged_;
  Points result_;
};

}  // namespace

Points window_points(const Window& window, double& heaviest) {
  Points points = with_room_for(2 * window.cells);
  for (std::size_t cell = 0; cell < window.cells; ++cell) {
    if (const double* powers = window.powers + 4 * cell; powers[0] > 0) {
      const double left = window.origin + static_cast<double>(cell) * window.width;
      const double variance = append_rule(points, powers, left, window.width);
      heaviest = std::max(heaviest, powers[0] * std::sqrt(12 * variance));
    }
  }
  return points;
}

Points merge_points(const SortedPoints& first, const SortedPoints& second) {
  const std::size_t firsts = first.values.size(), seconds = second.values.size();
  Points points = with_room_for(firsts + seconds);
  std::size_t i = 0, j = 0;
  // A drifting stream adds points in one place, and the others need only be copied.
  const auto copy_up_to = [&](std::size_t end) {
    points.values.insert(points.values.end(), first.values.begin() + i, first.values.begin() + end);
    points.weights.insert(points.weights.end(), first.weights.begin() + i,
                          first.weights.begin() + end);
    i = end;
  };
  if (seconds)
    copy_up_to(std::ranges::lower_bound(first.values, second.values[0]) - first.values.begin());
  while (i < firsts && j < seconds) {
    // Which list is next cannot be predicted, so it is an index and not a branch.
    const bool other = second.values[j] < first.values[i];
    const double values[] = {first.values[i], second.values[j]};
    const double weights[] = {first.weights[i], second.weights[j]};
    append(points, values[other], weights[other]);
    i += !other;
    j += other;
  }
  copy_up_to(firsts);
  for (; j < seconds; ++j) append(points, second.values[j], second.weights[j]);
  return points;
}

double heaviest_interval(const SortedPoints& points, double length) {
  double heaviest = 0, held = 0;
  for (std::size_t begin = 0, end = 0; end < points.values.size(); ++end) {
    held += points.weights[end];
    if (held <= heaviest) continue;  // the start may lag while even this is no record
    while (begin < end && points.values[end] - points.values[begin] > length) {
      held -= points.weights[begin++];
    }
    heaviest = std::max(heaviest, held);
  }
  return heaviest;
}

Points coarsen(const SortedPoints& points, std::span<const double> allowed,
               std::span<double> merged) {
  return Coarsening(points, allowed, merged).run();
}

}  // namespace evidens::sketch
