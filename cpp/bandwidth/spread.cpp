#include "bandwidth/spread.hpp"

#include <array>
#include <numeric>
#include <utility>

#include "support/threads.hpp"

namespace evidens::bandwidth {
namespace {

/// Partitions without branching on the values. Gives the number and the weight of the rows moved.
template <class Test>
std::pair<std::size_t, double> move_to_front(std::span<Row> rows, Test test) {
  std::size_t count = 0;
  for (Row& slot : rows) {
    const Row row = slot;
    slot = std::exchange(rows[count], row);
    count += test(row.value);
  }
  const auto weight = [](const Row& row) { return row.weight; };
  return {count,
          std::transform_reduce(rows.begin(), rows.begin() + count, 0.0, std::plus(), weight)};
}

/// The mean value of the rows whose cumulative weight lies between `from` and `to`.
struct Slice {
  double from, to;
  double weight = 0, mean = 0;

  /// Splits the rows about a pivot, and enters only the parts that the slice reaches.
  void add(std::span<Row> rows, double start, double end) {
    while (!rows.empty() && end > from && start < to) {
      if (rows.size() > 1 << 16) checkpoint();
      const double a = rows[rows.size() / 4].value, b = rows[rows.size() / 2].value;
      const double pivot =
          std::clamp(rows[3 * rows.size() / 4].value, std::min(a, b), std::max(a, b));
      auto [count, part] = move_to_front(rows, [=](double value) { return value < pivot; });
      if (count == 0) {
        std::tie(count, part) = move_to_front(rows, [=](double value) { return value <= pivot; });
        const double overlap = std::min(start + part, to) - std::max(start, from);
        if (overlap > 0) mean += (pivot - mean) * (overlap / (weight += overlap));
      } else {
        add(rows.first(count), start, start + part);
      }
      rows = rows.subspan(count);
      start += part;
    }
  }
};

/// Four standard errors either side of the pilot's quantile.
Bracket bracket_from(const Points& pilot, double probability) {
  const double total = std::reduce(pilot.mass.begin(), pilot.mass.end());
  const double margin = 4 * std::sqrt(probability * (1 - probability) * total);
  Bracket bracket;
  double running = 0;
  for (std::size_t i = 0; i < pilot.size(); ++i) {
    if (running >= probability * total + margin) bracket.high = std::min(bracket.high, pilot.x[i]);
    running += pilot.mass[i];
    if (running <= probability * total - margin) bracket.low = pilot.x[i];
  }
  return bracket;
}

constexpr std::array kQuartiles{0.25, 0.75};

/// What a pass over some rows finds.
struct Tally {
  Moments moments;
  std::array<Bracket, 2> brackets = {};
  std::array<std::vector<Row>, 2> inside = {};

  void add(const Sample& sample, std::size_t begin, std::size_t end) {
    constexpr std::size_t kBlock = 1024;
    double values[kBlock], weights[kBlock];
    Row found[kBlock];
    std::ranges::fill(weights, 1);
    for (std::size_t at = begin; at < end; at += kBlock) {
      if ((at - begin) % (1024 * kBlock) == 0) checkpoint();
      const std::size_t count = std::min(kBlock, end - at);
      Block block{sample.values.read(at, count, values),
                  sample.weights ? sample.weights.read(at, count, weights) : weights,
                  (count + 63) / 64 * 64, safe_scale(sample)};
      if (count < block.size) {
        for (std::size_t i = 0; i < block.size; ++i) {
          values[i] = i < count ? block.values[i] : sample.low;
          weights[i] = i < count ? block.weights[i] : 0;
        }
        block.values = values;
        block.weights = weights;
      }
      EVIDENS_DISPATCH(tally_moments)(block, moments);
      for (std::size_t k = 0; k < 2; ++k) {
        const std::size_t some = EVIDENS_DISPATCH(tally_bracket)(block, brackets[k], found);
        inside[k].insert(inside[k].end(), found, found + some);
      }
    }
  }
};

/// Quartile `k` from the tallies of all the rows; NaN if its bracket missed it.
double quartile(const Sample& sample, std::vector<Tally>& tallies, std::size_t k) {
  std::vector<Row>& rows = tallies[0].inside[k];
  double below = 0;
  for (const Tally& tally : tallies) {
    const Bracket& bracket = tally.brackets[k];
    below += bracket.below;
    if (&tally != &tallies[0])
      rows.insert(rows.end(), tally.inside[k].begin(), tally.inside[k].end());
    if (bracket.at_low > 0) rows.push_back({bracket.low, bracket.at_low});
    if (bracket.at_high > 0 && bracket.high > bracket.low)
      rows.push_back({bracket.high, bracket.at_high});
  }
  return quantile(rows, kQuartiles[k], sample.total_weight, sample.observations(), below);
}

Spread measure(const Sample& sample, const Points& pilot, bool bracketed) {
  // About a central value and in units of the range, the squares neither cancel nor overflow.
  const double scale = safe_scale(sample), range = sample.high * scale - sample.low * scale;
  Tally empty{{pilot.x[pilot.size() / 2], 1 / range}};
  for (std::size_t k = 0; bracketed && k < 2; ++k)
    empty.brackets[k] = bracket_from(pilot, kQuartiles[k]);
  const int threads = threads_for(2.0 * sample.values.size);
  std::vector<Tally> tallies(threads, empty);
  // A bracket holds about 3.5 / sqrt(pilot size) of the rows. The first tally gathers the rest.
  const double share = std::min(4.5 / std::sqrt(static_cast<double>(pilot.size())), 1.0);
  const auto expected = static_cast<std::size_t>(share * static_cast<double>(sample.values.size));
  for (int part = 0; part < threads; ++part) {
    for (auto& rows : tallies[part].inside) rows.reserve(part == 0 ? expected : expected / threads);
  }
  parallel_ranges(sample.values.size, threads, [&](std::size_t begin, std::size_t end, int part) {
    tallies[part].add(sample, begin, end);
  });
  std::array<double, 2> quartiles;
  parallel_for(2, threads,
               [&](std::size_t k, int) { quartiles[k] = quartile(sample, tallies, k); });
  double mean = 0, square = 0;
  for (const Tally& tally : tallies) {
    mean += tally.moments.sum / sample.total_weight;
    square += tally.moments.squares / sample.total_weight;
  }
  const double variance = (square - mean * mean) / (1 - 1 / sample.observations());
  return {range * std::sqrt(std::max(variance, 1e-300)), quartiles[1] - quartiles[0]};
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

Spread spread_of(const Sample& sample) {
  // Among a few rows of equal weight, any one is central enough and brackets save nothing.
  const bool few = !sample.weights && sample.values.size <= 400;
  const double first = held_row(sample, sample.values[0], 1, safe_scale(sample)).value;
  const Points pilot =
      few ? Points{{first}, {1}} : draw_pilot(sample, 128 + sample.values.size / 400);
  const Spread spread = measure(sample, pilot, !few);
  return std::isnan(spread.interquartile_range) ? measure(sample, pilot, false) : spread;
}

}  // namespace evidens::bandwidth
