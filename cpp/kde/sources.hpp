#pragma once

// Walking over a sweep's sources, for *.simd.cpp files.

#include <bit>

#include "kde/powers.hpp"
#include "kde/sweep.hpp"

namespace evidens::kde {
namespace {

template <class Predicate>
[[gnu::noinline]] std::size_t gallop(std::span<const double> positions, std::size_t from,
                                     Predicate holds) {
  std::size_t stride = 4;
  for (; from + stride < positions.size() && holds(positions[from + stride]); stride *= 2) {
    from += stride;
  }
  for (; stride > 0; stride /= 2) {
    if (from + stride <= positions.size() && holds(positions[from + stride - 1])) from += stride;
  }
  return from;
}

/// The first index from `from` on whose position fails `holds`, which must hold for a prefix.
/// A short advance costs a vector comparison or two and no branch, and a long one O(log distance).
template <class Predicate>
[[gnu::always_inline]] inline std::size_t advance_while(std::span<const double> positions,
                                                        std::size_t from, Predicate holds) {
  constexpr std::size_t kAhead = 8;
  if (from + kAhead <= positions.size()) {
    std::uint64_t held = 0;
    for (std::size_t i = 0; i < kAhead; i += kLanes)
      held |= holds(load(&positions[from + i])).mask() << i;
    const std::size_t passed = std::countr_one(held);
    from += passed;
    if (passed < kAhead) [[likely]]
      return from;
  }
  return from < positions.size() ? gallop(positions, from, holds) : from;
}

/// The powers of one source in `frame`.
template <std::size_t kTerms>
[[gnu::always_inline]] inline Powers<kTerms> powers_of(const Sources& sources, std::size_t index,
                                                       const Frame& frame) {
  if (!sources.cells) {
    return powers_of<kTerms>(frame(sources.positions[index]),
                             sources.weights ? sources.weights[index] : 1);
  }
  const double* cell = sources.cells->cell(index);
  const std::size_t held = sources.cells->terms();
  Powers<kTerms> powers;
  for (std::size_t k = 0; k < kTerms; ++k) powers[k] = k < 4 || k < held ? cell[k] : 0;
  const double shift = frame(sources.anchors[index]);
  if (kTerms == 4 || shift != 0) shift_powers(powers, shift);
  return powers;
}

/// Adds the powers of sources [begin, end) in `frame`.
template <std::size_t kTerms>
void add_sources(const Sources& sources, std::size_t begin, std::size_t end, const Frame& frame,
                 Powers<kTerms>& sums) {
  if (!sources.cells) {
    return add_powers(sources.positions.data(), sources.weights, begin, end, frame, sums);
  }
  Powers<kTerms> total = sums;
  for (; begin < end; ++begin) total += powers_of<kTerms>(sources, begin, frame);
  sums = total;
}

}  // namespace
}  // namespace evidens::kde
