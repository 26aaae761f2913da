#include "kde/cells.hpp"

#include <algorithm>
#include <bit>

#include "support/simd.hpp"

namespace evidens::kde {
namespace {

constexpr std::size_t kBlock = 128;

/// Where each observation of a block goes.
struct Placement {
  alignas(64) std::int32_t slots[kBlock];
  alignas(64) double offsets[kBlock];
};

/// floor(position) + 1, held within [0, last]; NaN gives 0.
Batch clamped_slot(Batch position, double last) {
  const Batch slot = xsimd::min(xsimd::floor(position) + 1.0, Batch(last));
  return xsimd::select(position >= 0.0, slot, Batch(0.0));
}

void to_integers(const double* whole, std::size_t count, std::int32_t* integers) {
  for (std::size_t i = 0; i < count; ++i) integers[i] = static_cast<std::int32_t>(whole[i]);
}

/// One vector addition per four powers.
template <std::size_t kTerms, bool kWeighted>
void accumulate(const Placement& placement, const double* weights, std::size_t count,
                double* slots) {
  using Four [[gnu::vector_size(32), gnu::may_alias, gnu::aligned(32)]] = double;
  const auto add = [&](std::size_t i) {
    const double t = placement.offsets[i];
    const Four first = Four{t, t, t, t};
    const Four second = first * first;
    Four powers = (first * Four{0, 1, 0, 1} + Four{1, 0, 1, 0}) *
                  (second * Four{0, 0, 1, 1} + Four{1, 1, 0, 0});
    if constexpr (kWeighted) powers *= weights[i];
    Four* cell = reinterpret_cast<Four*>(slots + placement.slots[i] * kTerms);
    for (std::size_t k = 0; k < kTerms / 4; ++k) {
      cell[k] += powers;
      powers *= second * second;
    }
  };
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) add(i);
}

template <bool kWeighted>
auto accumulator(std::size_t terms) {
  return terms == 4    ? accumulate<4, kWeighted>
         : terms == 8  ? accumulate<8, kWeighted>
         : terms == 16 ? accumulate<16, kWeighted>
                       : accumulate<24, kWeighted>;
}

/// Runs place(values, count, placement) on each block, padded to whole vectors, and adds it.
template <class Place>
void bin_blocks(const BinningTask& task, Place place) {
  const std::size_t terms = task.sums.terms();
  const auto add = task.weights ? accumulator<true>(terms) : accumulator<false>(terms);
  double value_buffer[kBlock] = {}, weight_buffer[kBlock];
  Placement placement;
  for (std::size_t at = task.begin; at < task.end; at += kBlock) {
    const std::size_t count = std::min(kBlock, task.end - at);
    const double* values = task.values.read(at, count, value_buffer);
    if (count % kLanes != 0 && values != value_buffer) {
      std::copy_n(values, count, value_buffer);
      values = value_buffer;
    }
    place(values, (count + kLanes - 1) / kLanes * kLanes, placement);
    const double* weights = task.weights ? task.weights.read(at, count, weight_buffer) : nullptr;
    add(placement, weights, count, task.sums.slots());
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

}  // namespace

template <>
void bin_even<kIsa>(const BinningTask& task, const EvenCells& cells) {
  const double origin = cells.origin, per_width = 1 / cells.width, scale = cells.width / task.unit;
  const auto last = static_cast<double>(cells.count + 1);
  bin_blocks(task, [=](const double* values, std::size_t count, Placement& placement) {
    double slots[kBlock];
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Batch position = (load(values + i) - origin) * per_width;
      const Batch slot = clamped_slot(position, last);
      store(slots + i, slot);
      store(placement.offsets + i, xsimd::fma(position - slot, Batch(scale), Batch(scale / 2)));
    }
    to_integers(slots, count, placement.slots);
  });
}

template <>
void bin_uneven<kIsa>(const BinningTask& task, const UnevenCells& cells) {
  constexpr std::size_t kCompared = std::max<std::size_t>(kLanes, 4);
  static_assert(kCompared <= UnevenCells::kProbe);
  const double *edges = cells.edges.data(), *anchors = cells.anchors.data();
  const std::uint32_t* edges_before = cells.edges_before.data();
  const double origin = cells.origin, per_bucket = cells.buckets_per_unit;
  const double last = cells.last_bucket, per_unit = 1 / task.unit;
  bin_blocks(task, [=](const double* values, std::size_t count, Placement& placement) {
    double whole[kBlock], anchor[kBlock];
    for (std::size_t i = 0; i < count; i += kLanes) {
      store(whole + i, clamped_slot((load(values + i) - origin) * per_bucket, last));
    }
    std::int32_t buckets[kBlock];
    to_integers(whole, count, buckets);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t first = edges_before[buckets[i]];
      const Batch value(values[i]);
      std::uint32_t passed = 0;
      for (std::size_t lane = 0; lane < kCompared; lane += kLanes) {
        passed += std::popcount((load(edges + first + lane) <= value).mask());
      }
      std::uint32_t slot = first + passed;
      if (passed == kCompared) [[unlikely]] {
        slot = bisect(edges, slot, edges_before[buckets[i] + 1], values[i]);
      }
      placement.slots[i] = static_cast<std::int32_t>(slot);
      anchor[i] = anchors[slot];
    }
    for (std::size_t i = 0; i < count; i += kLanes) {
      store(placement.offsets + i, (load(values + i) - load(anchor + i)) * per_unit);
    }
  });
}

}  // namespace evidens::kde
