#include "kde/cells.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/simd.hpp"

namespace evidens::kde {
namespace {

constexpr std::size_t kBlock = 128;
/// Doubles in a cache line, to which a block is padded.
constexpr std::size_t kLine = 8;
/// How many observations ahead the data is fetched.
constexpr std::size_t kAhead = 4 * kBlock;

/// Adding this to a whole number leaves that number in the low bits, with no conversion.
constexpr double kSlotBias = 0x1p52;

/// Where each observation of a block goes.
struct Placement {
  /// Plus kSlotBias.
  alignas(64) double slots[kBlock];
  alignas(64) double offsets[kBlock];
};

/// A biased slot, held within [0, last] even if it is NaN.
Batch clamped(Batch biased, double last) {
  const Batch first(kSlotBias);
  return xsimd::min(xsimd::select(biased > first, biased, first), Batch(kSlotBias + last));
}

std::size_t unbiased(double biased) {
  return static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(biased));
}

/// The lanes whose index has a certain bit set.
template <class Row, std::size_t kBit, std::size_t... kLane>
constexpr auto lanes_with_bit(std::index_sequence<kLane...>) {
  return xsimd::batch_bool_constant<double, typename Row::arch_type, ((kLane & kBit) != 0)...>{};
}

/// 1, t, t^2, ... across the lanes. `power` goes in as t and comes out as t to the number of lanes.
template <class Row, std::size_t kBit = 1>
[[gnu::always_inline]] inline Row powers_across(Row& power) {
  constexpr auto kChosen = lanes_with_bit<Row, kBit>(std::make_index_sequence<Row::size>{});
  const Row factor = xsimd::select(kChosen, power, Row(1.0));
  // The idle selection keeps GCC from multiplying scalars and broadcasting again, 15% slower.
  power *= xsimd::select(kChosen, power, power);
  if constexpr (2 * kBit == Row::size) {
    return factor;
  } else {
    return factor * powers_across<Row, 2 * kBit>(power);
  }
}

/// Adds each observation's powers to its cell. The stores are what limits it, so fetching a block
/// at `next` meanwhile is free.
template <std::size_t kTerms, bool kWeighted>
void accumulate(const Placement& placement, const char* next, const double* weights,
                std::size_t count, PowerSums& sums) {
  using Row =
      std::conditional_t<kLanes <= kTerms, Batch, xsimd::make_sized_batch_t<double, kTerms>>;
  double* const slots = sums.slots();
  for (std::size_t first = 0; first < count; first += kLine) {
    __builtin_prefetch(next + first * sizeof(double));
#pragma GCC unroll 8
    for (std::size_t i = first; i < first + kLine; ++i) {
      double* const cell = slots + unbiased(placement.slots[i]) * kTerms;
      Row stride(placement.offsets[i]);
      Row row = powers_across(stride);
      if constexpr (kWeighted) row *= weights[i];
      for (std::size_t k = 0; k < kTerms; k += Row::size, row *= stride) {
        (Row::load_aligned(cell + k) + row).store_aligned(cell + k);
      }
    }
  }
}

template <bool kWeighted>
auto accumulator(std::size_t terms) {
  return terms == 4    ? accumulate<4, kWeighted>
         : terms == 8  ? accumulate<8, kWeighted>
         : terms == 16 ? accumulate<16, kWeighted>
                       : accumulate<24, kWeighted>;
}

/// Additions to one cell wait for each other, which would make sorted or tied data five times
/// slower. So a cell that takes much of a block is spread over the spare slots meanwhile.
class CrowdedCell {
 public:
  explicit CrowdedCell(PowerSums& sums) : sums_(sums) {
    for (std::size_t i = 0; i < kSpares; ++i)
      spares_[i] = kSlotBias + static_cast<double>(sums.cells() + 2 + i);
  }
  ~CrowdedCell() { move_to(0); }

  void spread(double* slots, std::size_t count) {
    const double middle = slots[count / 2];
    if (middle != slot_ && middle == slots[count * 3 / 8] && middle == slots[count * 5 / 8]) {
      move_to(middle);
    }
    const double crowded = slot_;
    if (middle != crowded && slots[0] != crowded && slots[count - 1] != crowded) return;
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Batch slot = load(slots + i);
      store(slots + i, xsimd::select(slot == crowded, load(spares_ + i % kSpares), slot));
    }
  }

 private:
  static constexpr std::size_t kSpares = PowerSums::kSpareSlots;

  void move_to(double slot) {
    const std::size_t terms = sums_.terms(), last = sums_.cells() + 1;
    double* to = sums_.slots() + unbiased(slot_) * terms;
    for (std::size_t spare = 1; spare <= kSpares; ++spare) {
      double* from = sums_.slots() + (last + spare) * terms;
      for (std::size_t k = 0; k < terms; ++k) to[k] += std::exchange(from[k], 0);
    }
    slot_ = slot;
  }

  PowerSums& sums_;
  double spares_[kSpares];
  /// Biased; 0 for none.
  double slot_ = 0;
};

/// Runs place(values, count, placement) on each block, padded to whole lines, and adds it.
template <class Place>
void bin_blocks(const BinningTask& task, Place place) {
  const std::size_t terms = task.sums.terms();
  const auto add = task.weights ? accumulator<true>(terms) : accumulator<false>(terms);
  double value_buffer[kBlock] = {}, weight_buffer[kBlock] = {};
  Placement placement;
  CrowdedCell crowded(task.sums);
  const bool is_dense = task.values.stride == sizeof(double);
  for (std::size_t at = task.begin; at < task.end; at += kBlock) {
    const std::size_t count = std::min(kBlock, task.end - at);
    const std::size_t padded = (count + kLine - 1) / kLine * kLine;
    const auto read = [&](const Column& column, double* buffer) -> const double* {
      const double* numbers = column.read(at, count, buffer);
      if (&column != &task.values || !is_dense) column.prefetch(at + kAhead, kBlock);
      if (count == padded || numbers == buffer) return numbers;
      std::copy_n(numbers, count, buffer);
      return buffer;
    };
    place(read(task.values, value_buffer), padded, placement);
    std::fill(placement.slots + count, placement.slots + padded, kSlotBias);
    crowded.spread(placement.slots, padded);
    const bool fetches = is_dense && at + kAhead + kBlock <= task.values.size;
    const void* next = fetches ? task.values.data + (at + kAhead) * sizeof(double)
                               : static_cast<const void*>(value_buffer);
    add(placement, static_cast<const char*>(next),
        task.weights ? read(task.weights, weight_buffer) : nullptr, padded, task.sums);
  }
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
  bin_blocks(task, [=](const double* values, std::size_t count, Placement& placement) {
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
  bin_blocks(task, [&](const double* values, std::size_t count, Placement& placement) {
    // Rounded data may sit on the edges in every block, so after a miss guesses are rarer.
    if (guessing || (guess && ++blocks % 8 == 0))
      guessing = guess(cells, per_unit, values, count, placement);
    if (!guessing) place_by_search(cells, per_unit, values, count, placement);
  });
}

}  // namespace evidens::kde
