#include "kde/cells.hpp"

#include <algorithm>
#include <bit>

#include "kde/binning.hpp"

namespace evidens::kde {
namespace {

template <bool kWeighted>
auto accumulator(std::size_t terms) {
  return terms == 4    ? accumulate<4, kWeighted>
         : terms == 8  ? accumulate<8, kWeighted>
         : terms == 16 ? accumulate<16, kWeighted>
                       : accumulate<24, kWeighted>;
}

template <class Place>
void bin_task(const BinningTask& task, Place place) {
  const std::size_t terms = task.sums.terms();
  bin_blocks({task.values, task.weights, task.begin, task.end},
             {task.sums.slots(), terms, 0, task.sums.cells() + 2}, place,
             task.weights ? accumulator<true>(terms) : accumulator<false>(terms));
}

/// The number of edges in [first, last) that are not above `value`, without branches on the data.
[[gnu::noinline]] std::uint32_t bisect(const double* edges, std::uint32_t first, std::uint32_t last,
                                       double value) {
  if (last <= first) return last;
  std::uint32_t length = last - first;
  for (; length > 1; length -= length / 2) {
    first += edges[first + length / 2 - 1] <= value ? length / 2 : 0;
  }
  return first + (edges[first] <= value);
}

/// Places each value exactly, through the table of buckets.
void place_by_search(const UnevenCells& cells, double per_unit, const double* values,
                     std::size_t count, Placement& placement) {
  constexpr std::size_t kCompared = std::max<std::size_t>(kLanes, 4);
  static_assert(kCompared <= UnevenCells::kProbe);
  const double *edges = cells.edges.data(), *anchors = cells.anchors.data();
  const std::uint32_t* edges_before = cells.edges_before.data();
  double positions[kBlock], anchor[kBlock];
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Batch position = (load(values + i) - cells.origin) * cells.buckets_per_unit;
    store(positions + i, clamped(xsimd::floor(position) + (kSlotBias + 1), cells.last_bucket));
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t bucket = unbiased(positions[i]);
    const std::uint32_t first = edges_before[bucket];
    const Batch value(values[i]);
    std::uint32_t passed = 0;
    for (std::size_t lane = 0; lane < kCompared; lane += kLanes) {
      passed += std::popcount((load(edges + first + lane) <= value).mask());
    }
    std::uint32_t slot = first + passed;
    if (passed == kCompared) [[unlikely]] {
      slot = bisect(edges, slot, edges_before[bucket + 1], values[i]);
    }
    placement.slots[i] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(kSlotBias) + slot);
    anchor[i] = anchors[slot];
  }
  for (std::size_t i = 0; i < count; i += kLanes) {
    store(placement.offsets + i, (load(values + i) - load(anchor + i)) * per_unit);
  }
}

/// Places the values by arithmetic; false if one is too near an edge to be sure.
template <std::size_t kPhases>
bool place_by_pattern(const UnevenCells& cells, double per_unit, const double* values,
                      std::size_t count, Placement& placement) {
  const EdgePattern pattern = *cells.pattern;
  const double per_period = 1 / pattern.period, scale = pattern.period * per_unit;
  const auto last = static_cast<double>(cells.count + 1);
  // Counting from just before each edge puts a value near one at the very start of its cell.
  const double lead = pattern.tolerance;
  Batch nearest(1.0);
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Batch position =
        xsimd::fma(load(values + i) - pattern.origin, Batch(per_period), Batch(lead));
    const Batch turn = xsimd::floor(position), within = position - turn;
    Batch slot = xsimd::fma(turn, Batch(kPhases), Batch(kSlotBias + 1)), offset = within;
    for (std::size_t phase = 1; phase < kPhases; ++phase) {
      const Batch passed(within >= pattern.phases[phase]);
      slot += passed;
      offset =
          xsimd::fnma(passed, Batch(pattern.phases[phase] - pattern.phases[phase - 1]), offset);
    }
    nearest = xsimd::min(nearest, offset);
    store(placement.slots + i, clamped(slot, last));
    store(placement.offsets + i, xsimd::fma(offset, Batch(scale), Batch(-lead * scale)));
  }
  return xsimd::all(nearest > 2 * lead);
}

}  // namespace

template <>
void bin_even<kIsa>(const BinningTask& task, const EvenCells& cells) {
  const double width = cells.width, first_anchor = cells.origin + width / 2;
  const double per_width = 1 / width, per_unit = 1 / task.unit;
  const auto last = static_cast<double>(cells.count + 1);
  bin_task(task, [=](const double* values, std::size_t count, Placement& placement) {
    const Batch first_slot(kSlotBias + 1);
    for (std::size_t i = 0; i < count; i += kLanes) {
      // The bias also rounds to the nearest anchor.
      const Batch value = load(values + i);
      const Batch slot = xsimd::fma(value - first_anchor, Batch(per_width), first_slot);
      const Batch anchor = xsimd::fma(slot - first_slot, Batch(width), Batch(first_anchor));
      store(placement.slots + i, clamped(slot, last));
      store(placement.offsets + i, (value - anchor) * per_unit);
    }
  });
}

template <>
void bin_uneven<kIsa>(const BinningTask& task, const UnevenCells& cells) {
  const double per_unit = 1 / task.unit;
  const auto guess = !cells.pattern              ? nullptr
                     : cells.pattern->count == 2 ? place_by_pattern<2>
                                                 : place_by_pattern<3>;
  bool guessing = guess != nullptr;
  std::size_t blocks = 0;
  bin_task(task, [&](const double* values, std::size_t count, Placement& placement) {
    // Rounded data may sit on the edges in every block, so after a miss guesses are rarer.
    if (guessing || (guess && ++blocks % 8 == 0))
      guessing = guess(cells, per_unit, values, count, placement);
    if (!guessing) place_by_search(cells, per_unit, values, count, placement);
  });
}

}  // namespace evidens::kde
