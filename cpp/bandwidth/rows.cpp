#include "bandwidth/rows.hpp"

#include <bit>
#include <cstdint>

#include "support/sort.hpp"

namespace evidens::bandwidth {
namespace {

std::uint64_t hashed(std::uint64_t bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return bits;
}

/// A fixed sequence that looks uniform on [0, 1).
double jitter(std::size_t index) {
  return static_cast<double>(static_cast<std::int64_t>(hashed(index + 1) >> 11)) * 0x1p-53;
}

std::size_t row_at(double share, std::size_t rows) {
  return std::min(static_cast<std::size_t>(share * static_cast<double>(rows)), rows - 1);
}

/// The rows in which the running weight passes each target. Most short blocks hold no target and
/// cost one vectorised sum.
template <class Target>
std::vector<std::size_t> weighted_draws(const Column& weights, std::size_t count, Target target) {
  constexpr std::size_t kBlock = 32, kRead = 32 * kBlock;
  std::vector<std::size_t> draws;
  double buffer[kRead], running = 0, next = target(0);
  for (std::size_t at = 0; at < weights.size; at += kRead) {
    if (at % (1024 * kRead) == 0) checkpoint();
    const std::size_t length = std::min(kRead, weights.size - at);
    const double* read = weights.read(at, length, buffer);
    for (std::size_t begin = 0; begin < length; begin += kBlock) {
      if (begin + kBlock <= length) {
        double parts[8] = {};
        for (std::size_t i = 0; i < kBlock; ++i) parts[i % 8] += read[begin + i];
        const double sum = ((parts[0] + parts[4]) + (parts[2] + parts[6])) +
                           ((parts[1] + parts[5]) + (parts[3] + parts[7]));
        if (running + sum <= next) {
          running += sum;
          continue;
        }
      }
      for (std::size_t i = begin; i < std::min(begin + kBlock, length); ++i) {
        for (running += read[i]; running > next && draws.size() < count;) {
          draws.push_back(at + i);
          next = target(draws.size());
        }
      }
    }
  }
  if (draws.empty()) draws.push_back(0);
  return draws;
}

}  // namespace

Points sorted_points(const std::vector<double>& values, const std::vector<double>& weights) {
  const std::size_t size = values.size();
  Points points;
  points.x.resize(size);
  checkpoint();
  points.mass.resize(size, 1);
  const Column beside = weights.empty() ? Column{} : Column::of(weights.data(), size);
  sort_pairs(Column::of(values.data(), size), beside, points.x.data(), points.mass.data());
  return points;
}

Points draw_pilot(const Sample& sample, std::size_t at_least) {
  const std::size_t rows = sample.values.size;
  const auto count = std::max(at_least, static_cast<std::size_t>(3 * std::sqrt(rows)));
  const auto share = [&](std::size_t k) { return (static_cast<double>(k) + jitter(k)) / count; };
  std::vector<std::size_t> draws(count);
  // Weights that vary little are cheaper to carry along than to draw by.
  const bool uneven = sample.weights && (sample.summarised || 2 * sample.kish_size < 1.0 * rows);
  const double per_weight = static_cast<double>(rows) / sample.total_weight;
  if (uneven) {
    draws = weighted_draws(sample.weights, count,
                           [&](std::size_t k) { return share(k) * sample.total_weight; });
  } else {
    for (std::size_t k = 0; k < count; ++k) draws[k] = row_at(share(k), rows);
  }
  Points drawn;
  drawn.x.reserve(count);
  drawn.mass.reserve(count);
  const double scale = safe_scale(sample);
  for (std::size_t k = 0; k < draws.size(); ++k) {
    const bool carried = sample.weights && !uneven;
    Row row =
        held_row(sample, sample.values[draws[k]], carried ? sample.weights[draws[k]] : 1, scale);
    row.weight = carried ? row.weight * per_weight : 1;
    if (k > 0 && draws[k] == draws[k - 1]) {
      drawn.mass.back() += row.weight;
    } else {
      drawn.push(row.value, row.weight);
    }
  }
  return sorted_points(drawn.x, drawn.mass);
}

bool probe_for_ties(const Sample& sample) {
  // These probes meet 32 equal pairs, on average, if every row comes twice. They are independent
  // draws, because strata would miss repeats that lie side by side.
  struct Seen {
    double value = 0;
    std::size_t row_after = 0;
  };
  const std::size_t rows = sample.values.size;
  const auto probes = static_cast<std::size_t>(8 * std::sqrt(rows));
  std::vector<Seen> drawn(probes), table(std::bit_ceil(2 * probes));
  for (std::size_t k = 0; k < probes; ++k) {
    const std::size_t row = row_at(jitter(k), rows);
    drawn[k] = {sample.values[row] + 0.0, row + 1};
  }
  const int shift = 64 - std::countr_zero(table.size());
  int ties = 0;
  for (const Seen& probe : drawn) {
    std::size_t slot = hashed(std::bit_cast<std::uint64_t>(probe.value)) >> shift;
    while (table[slot].row_after && table[slot].value != probe.value) {
      slot = (slot + 1) & (table.size() - 1);
    }
    if (table[slot].row_after && table[slot].row_after != probe.row_after && ++ties == 4) {
      return true;
    }
    table[slot] = probe;
  }
  return false;
}

}  // namespace evidens::bandwidth
