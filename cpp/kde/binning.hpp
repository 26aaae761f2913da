#pragma once

// The loop that adds unsorted rows to a table of cells, for *.simd.cpp files.

#include <algorithm>
#include <bit>
#include <utility>

#include "kde/cells.hpp"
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

/// A later block of a column, to be fetched meanwhile.
struct Upcoming {
  const char* data = nullptr;
  std::ptrdiff_t stride = 0;

  static Upcoming at(const Column& column, std::size_t row) {
    if (row + kBlock > column.size) return {};
    return {column.data + static_cast<std::ptrdiff_t>(row) * column.stride, column.stride};
  }

  void fetch(std::size_t row) const {
    __builtin_prefetch(data + static_cast<std::ptrdiff_t>(row) * stride);
  }
};

/// Where each observation of a block goes.
struct Placement {
  /// Plus kSlotBias.
  alignas(64) double slots[kBlock];
  alignas(64) double offsets[kBlock];
  /// The block's weights, if any, and its length without the padding.
  const double* weights;
  std::size_t rows;
};

/// A biased slot, held within [0, last] even if it is NaN.
inline Batch clamped(Batch biased, double last) {
  const Batch first(kSlotBias);
  return xsimd::min(xsimd::select(biased > first, biased, first), Batch(kSlotBias + last));
}

std::size_t unbiased(double biased) {
  return static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(biased));
}

/// The floor of numbers under 2^51 in size. SSE2 has no instruction for it, and xsimd's is slow.
inline Batch small_floor(Batch number) {
  if constexpr (kLanes > 2) return xsimd::floor(number);
  const Batch nearest = (number + 1.5 * kSlotBias) - 1.5 * kSlotBias;
  return nearest - Batch(nearest > number);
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

/// Adds each observation's powers to its cell. The stores are what limits it, so fetching later
/// rows meanwhile is free.
template <std::size_t kTerms, bool kWeighted>
void accumulate(const Placement& placement, Upcoming next_values, Upcoming next_weights,
                double* slots) {
  using Row =
      std::conditional_t<kLanes <= kTerms, Batch, xsimd::make_sized_batch_t<double, kTerms>>;
  const double* const weights = placement.weights;
  for (std::size_t first = 0, count = placement.rows; first < count; first += kLine) {
    if constexpr (kWeighted) next_weights.fetch(first);
#pragma GCC unroll 8
    for (std::size_t i = first; i < first + kLine; ++i) {
      if (i % 4 == 0) next_values.fetch(i);
      double* const cell = slots + unbiased(placement.slots[i]) * kTerms;
      Row stride(placement.offsets[i]);
      Row row = powers_across(stride);
      if constexpr (kWeighted) row *= weights[i];
      for (std::size_t k = 0; k < kTerms; k += Row::size, row *= stride) {
        (Row::load_unaligned(cell + k) + row).store_unaligned(cell + k);
      }
    }
  }
}

/// Slots of `terms` sums each. Slot `scratch` takes the padding of a short block, and the
/// PowerSums::kSpareSlots from `spares` on must hold zeros.
struct Table {
  double* slots;
  std::size_t terms, scratch, spares;
};

/// Rows [begin, end). `weights` may be absent.
struct RowRange {
  const Column &values, &weights;
  std::size_t begin, end;
};

/// Additions to one cell wait for each other, which would make sorted or tied data five times
/// slower. So a cell that takes much of a block is spread over the spare slots meanwhile.
class CrowdedCell {
 public:
  explicit CrowdedCell(const Table& table) : table_(table) {
    for (std::size_t i = 0; i < kSpares; ++i)
      spares_[i] = kSlotBias + static_cast<double>(table.spares + i);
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
    const std::size_t terms = table_.terms;
    double* to = table_.slots + unbiased(slot_) * terms;
    for (std::size_t spare = 0; spare < kSpares; ++spare) {
      double* from = table_.slots + (table_.spares + spare) * terms;
      for (std::size_t k = 0; k < terms; ++k) to[k] += std::exchange(from[k], 0);
    }
    slot_ = slot;
  }

  Table table_;
  double spares_[kSpares];
  /// Biased; 0 for none.
  double slot_ = 0;
};

/// Runs place(values, count, placement) on each block, padded to whole lines, and then `add`, which
/// is called like `accumulate`.
template <class Place, class Add>
void bin_blocks(const RowRange& task, const Table& table, Place place, Add add) {
  double value_buffer[kBlock] = {}, weight_buffer[kBlock] = {};
  Placement placement;
  CrowdedCell crowded(table);
  for (std::size_t at = task.begin; at < task.end; at += kBlock) {
    const std::size_t count = std::min(kBlock, task.end - at);
    const std::size_t padded = (count + kLine - 1) / kLine * kLine;
    const auto read = [&](const Column& column, double* buffer) -> const double* {
      const double* numbers = column.read(at, count, buffer);
      if (count == padded || numbers == buffer) return numbers;
      std::copy_n(numbers, count, buffer);
      return buffer;
    };
    placement.weights = task.weights.data ? read(task.weights, weight_buffer) : nullptr;
    placement.rows = count;
    place(read(task.values, value_buffer), padded, placement);
    std::fill(placement.slots + count, placement.slots + padded, kSlotBias + table.scratch);
    crowded.spread(placement.slots, padded);
    add(placement, Upcoming::at(task.values, at + kAhead), Upcoming::at(task.weights, at + kAhead),
        table.slots);
  }
}

}  // namespace
}  // namespace evidens::kde
