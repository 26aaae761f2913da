#include "bandwidth/spread.hpp"

#include <array>

namespace evidens::bandwidth {
namespace {

/// The mean value of the rows whose cumulative weight lies between `from` and `to`.
struct Slice {
  double from, to;
  double weight = 0, mean = 0;
  std::size_t comparisons = 0;

  /// Halves the rows about their median, and enters only the halves that the slice reaches.
  void add(std::span<Row> rows, double start, double end) {
    if (end <= from || start >= to) return;
    if (rows.size() == 1) {
      const double overlap = std::min(end, to) - std::max(start, from);
      if (overlap > 0) mean += (rows[0].value - mean) * (overlap / (weight += overlap));
      return;
    }
    const std::size_t half = rows.size() / 2;
    std::nth_element(rows.begin(), rows.begin() + half, rows.end(), ByValue{&comparisons});
    double middle = start;
    for (const Row& row : rows.first(half)) middle += row.weight;
    add(rows.first(half), start, middle);
    add(rows.subspan(half), middle, end);
  }
};

/// The rows between two values, and the weight below them. Rows at either end are pooled, so that
/// heavy ties cost no memory.
struct Bracket {
  double low = -kInfinity, high = kInfinity;
  double below = 0, at_low = 0, at_high = 0;
  std::vector<Row> rows = {};

  void add(Row row) {
    below += row.weight * (row.value < low);
    at_low += row.weight * (row.value == low);
    at_high += row.weight * (row.value == high);
    if ((low < row.value) & (row.value < high)) rows.push_back(row);
  }

  double quantile_of(double probability, double total, double size) {
    if (at_low > 0) rows.push_back({low, at_low});
    if (at_high > 0 && high > low) rows.push_back({high, at_high});
    return quantile(rows, probability, total, size, below);
  }
};

/// Four standard errors either side of the pilot's quantile.
Bracket bracket_from(const std::vector<Row>& pilot, double probability) {
  double total = 0, running = 0;
  for (const Row& row : pilot) total += row.weight;
  const double margin = 4 * std::sqrt(probability * (1 - probability) * total);
  Bracket bracket;
  for (const Row& row : pilot) {
    if (running >= probability * total + margin) bracket.high = std::min(bracket.high, row.value);
    running += row.weight;
    if (running <= probability * total - margin) bracket.low = row.value;
  }
  return bracket;
}

std::array<double, 2> quartiles(const Sample& sample, double size) {
  const double total = sample.total_weight;
  if (sample.values.size > 1024) {
    const std::vector<Row> pilot = draw_pilot(sample);
    Bracket lower = bracket_from(pilot, 0.25), upper = bracket_from(pilot, 0.75);
    for_each_row(sample, [&](std::size_t, Row row) { lower.add(row), upper.add(row); });
    const std::array found{lower.quantile_of(0.25, total, size),
                           upper.quantile_of(0.75, total, size)};
    if (!std::isnan(found[0] + found[1])) return found;
  }
  std::vector<Row> rows(sample.values.size);
  for_each_row(sample, [&](std::size_t index, Row row) { rows[index] = row; });
  return {quantile(rows, 0.25, total, size), quantile(rows, 0.75, total, size)};
}

}  // namespace

double quantile(std::span<Row> rows, double probability, double total, double size, double below) {
  const double width = total / std::min(size, 1e12);
  const double from = probability * (total - width);
  double end = below;
  for (const Row& row : rows) end += row.weight;
  if (rows.empty() || !(below <= from && from + width <= end)) return std::nan("");
  Slice slice{from, from + width};
  slice.add(rows, below, end);
  return slice.mean;
}

double robust_deviation(const Sample& sample, double divisor) {
  const double size = sample.observations();
  const auto [lower, upper] = quartiles(sample, size);
  // About a central value and in units of the range, the squares neither cancel nor overflow.
  const double scale = safe_scale(sample), range = sample.high * scale - sample.low * scale;
  const double centre = (lower + upper) / 2, per_range = 1 / range;
  double sum = 0, squares = 0;
  for_each_row(sample, [&](std::size_t, Row row) {
    const double offset = (row.value - centre) * per_range;
    sum += row.weight * offset;
    squares += row.weight * offset * offset;
  });
  const double mean = sum / sample.total_weight;
  const double variance = (squares / sample.total_weight - mean * mean) * size / (size - 1);
  const double deviation = range * std::sqrt(std::max(variance, 1e-300));
  return upper > lower ? std::min(deviation, (upper - lower) / divisor) : deviation;
}

}  // namespace evidens::bandwidth
