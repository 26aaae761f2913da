#include "sketch/window.hpp"

#include <bit>
#include <cstdint>

#include "support/simd.hpp"

namespace evidens::sketch {
namespace {

/// The table is larger than the inner caches, so cells are fetched this many observations ahead.
constexpr std::size_t kAhead = 24;

template <bool kWeighted>
void add_to_cells(const std::int32_t* cells, const double* offsets, const double* weights,
                  std::size_t count, double* table) {
  using Four [[gnu::vector_size(32), gnu::may_alias, gnu::aligned(8)]] = double;
  using Two [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(8)]] = double;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    __builtin_prefetch(table + 4 * static_cast<std::size_t>(cells[i + kAhead]), 1);
    double* cell = table + 4 * static_cast<std::size_t>(cells[i]);
    const double t = offsets[i], weight = kWeighted ? weights[i] : 1;
    if constexpr (kLanes >= 4) {
      const Four powers =
          (t * Four{0, 1, 0, 1} + Four{1, 0, 1, 0}) * (t * t * Four{0, 0, 1, 1} + Four{1, 1, 0, 0});
      *reinterpret_cast<Four*>(cell) += powers * weight;
    } else {  // a vector wider than the registers would go through memory
      const Two first{weight, weight * t};
      *reinterpret_cast<Two*>(cell) += first;
      *reinterpret_cast<Two*>(cell + 2) += first * (t * t);
    }
  }
}

}  // namespace

template <>
std::size_t fill_block<kIsa>(const double* values, const double* weights, std::size_t count,
                             const Window& window, std::size_t* missed) {
  const double origin = window.origin, per_width = 1 / window.width;
  const auto scratch = static_cast<double>(window.cells);
  double offsets[kFillBlock];
  std::uint64_t outside[kFillBlock / 64] = {};
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Batch value =
        i + kLanes <= count ? load(values + i) : load_first(values + i, count - i, origin);
    // The next block is fetched bit by bit, since a burst would hold up the cells' own fetches.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values + i) +
                                                     8 * kFillBlock));
    const Batch position = (value - origin) * per_width;
    const auto inside = (position >= 0.0) & (position < scratch);
    store(offsets + i, xsimd::select(inside, position, Batch(scratch)));
    outside[i / 64] |= std::uint64_t{(~inside).mask()} << i % 64;
  }
  std::size_t misses = 0;
  for (std::size_t first = 0; first < count; first += 64) {
    for (std::uint64_t bits = outside[first / 64]; bits != 0; bits &= bits - 1) {
      const std::size_t row = first + std::countr_zero(bits);
      if (row < count) missed[misses++] = row;
    }
  }
  std::int32_t cells[kFillBlock + kAhead];
  for (std::size_t i = 0; i < count; ++i) {
    cells[i] = static_cast<std::int32_t>(offsets[i]);
    offsets[i] = (offsets[i] - cells[i]) - 0.5;
  }
  for (std::size_t i = 0; i < kAhead; ++i) cells[count + i] = 0;
  (weights ? add_to_cells<true> : add_to_cells<false>)(cells, offsets, weights, count,
                                                       window.powers);
  return misses;
}

}  // namespace evidens::sketch
