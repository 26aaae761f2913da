#include "kde/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "support/threads.hpp"

namespace evidens::kde {
namespace {

/// The part of [low, high] that holds all but about 3% of the values, judged from a few of them.
std::pair<double, double> bulk_within(double low, double high, const Column& values) {
  std::array<double, 128> probes;
  if (values.size < 64 * probes.size()) return {low, high};
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const double value = values[(2 * i + 1) * (values.size / (2 * probes.size()))];
    probes[i] = value > low ? std::min(value, high) : low;
  }
  std::sort(probes.begin(), probes.end());
  const double first = probes[1], last = probes[probes.size() - 2];
  // Only edges far beyond the bulk, as with outliers, would make the buckets too coarse.
  const double margin = last - first;
  if (margin == 0) return {low, high};
  return {std::max(low, first - margin), std::min(high, last + margin)};
}

template <class Bin>
PowerSums bin_in_rounds(const Column& values, const Column& weights, std::size_t cells, double unit,
                        std::size_t terms, Bin bin) {
  const std::size_t size = values.size, table = cells * terms;
  const int threads = static_cast<int>(std::min<std::size_t>(
      threads_for(1.25 * size), std::max<std::size_t>(size / (table + 1), 1)));
  const std::size_t round = std::clamp<std::size_t>(8 * table, 1 << 18, 1 << 20);
  // Each thread allocates its own sums, which puts them in its cache.
  std::vector<std::optional<PowerSums>> totals(threads);
  parallel_ranges(size, threads, [&](std::size_t begin, std::size_t end, int part) {
    const auto bin_round = [&](PowerSums& sums) {
      const std::size_t start = std::exchange(begin, std::min(begin + round, end));
      bin(BinningTask{values, weights, start, begin, unit, sums});
    };
    bin_round(totals[part].emplace(cells, terms));
    if (begin == end) return;
    for (PowerSums sums(cells, terms); begin < end; totals[part]->absorb(sums)) {
      checkpoint();
      bin_round(sums);
    }
  });
  for (int part = 1; part < threads; ++part) totals[0]->absorb(*totals[part]);
  return std::move(*totals[0]);
}

}  // namespace

bool PowerSums::has_finite_ends() const {
  return std::isfinite(lines_.front().values[1]) && std::isfinite(cell(cells_)[1]);
}

void PowerSums::absorb(PowerSums& other) {
  for (std::size_t line = 0; line < lines_.size(); ++line) {
    const CacheLine part = std::exchange(other.lines_[line], {});
    for (std::size_t k = 0; k < 8; ++k) lines_[line].values[k] += part.values[k];
  }
}

double EvenCells::usable_width(double width) {
  int exponent;
  const double mantissa = std::frexp(width, &exponent);
  return std::ldexp(std::floor(16 * mantissa), exponent - 4);
}

bool EvenCells::can_cover(double low, double high, double width) {
  const double magnitude = std::max(-low, high) + 2 * width;
  return low <= high && magnitude / width < 0x1p47 &&
         magnitude < std::numeric_limits<double>::max() / 2;
}

EvenCells EvenCells::over(double low, double high, double width) {
  const double first = std::floor(low / width) - 1;
  return {first * width, width, static_cast<std::size_t>(std::floor(high / width) + 2 - first)};
}

UnevenCells::UnevenCells(std::span<const double> sorted_edges, const Column& values,
                         std::optional<EdgePattern> their_pattern)
    : count(sorted_edges.size() - 1), anchors(count + 2), pattern(their_pattern) {
  edges.reserve(sorted_edges.size() + kProbe);
  edges.assign(sorted_edges.begin(), sorted_edges.end());
  edges.resize(edges.size() + kProbe, std::numeric_limits<double>::quiet_NaN());
  anchors.front() = edges[0];
  anchors.back() = edges[count];
  for (std::size_t i = 0; i < count; ++i) {
    // In a cell that holds a single float64, the middle may round up into the next.
    const double middle = edges[i] / 2 + edges[i + 1] / 2;
    anchors[i + 1] = middle < edges[i + 1] ? middle : edges[i];
  }
  if (pattern) pattern->fill(anchors.data() + 1, count);

  const auto [low, high] = bulk_within(edges[0], edges[count], values);
  const std::size_t buckets = count + 3;
  origin = low;
  buckets_per_unit = static_cast<double>(count + 1) / (high - low);
  last_bucket = static_cast<double>(buckets - 1);
  // The same arithmetic as the lookup's, so the two agree on every edge's bucket.
  edges_before.assign(buckets + 1, 0);
  for (const double edge : sorted_edges) {
    const double position = (edge - origin) * buckets_per_unit;
    const std::size_t bucket =
        position >= 0 ? static_cast<std::uint32_t>(std::min(position, last_bucket - 1)) + 1 : 0;
    ++edges_before[bucket + 1];
  }
  for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
    edges_before[bucket + 1] += edges_before[bucket];
  }
}

PowerSums bin_powers(const Column& values, const Column& weights, const EvenCells& cells,
                     double unit, std::size_t terms) {
  return bin_in_rounds(values, weights, cells.count, unit, terms,
                       [&](const BinningTask& task) { EVIDENS_DISPATCH(bin_even)(task, cells); });
}

PowerSums bin_powers(const Column& values, const Column& weights, const UnevenCells& cells,
                     double unit, std::size_t terms) {
  return bin_in_rounds(values, weights, cells.count, unit, terms,
                       [&](const BinningTask& task) { EVIDENS_DISPATCH(bin_uneven)(task, cells); });
}

}  // namespace evidens::kde
