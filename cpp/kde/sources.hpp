#pragma once

// Walking over a sweep's sources, for *.simd.cpp files.

#include <bit>

#include "kde/powers.hpp"
#include "kde/sweep.hpp"

namespace evidens::kde {
namespace {

/// The first index from `from` on whose position fails `holds`, which must hold for a prefix.
/// A short advance costs one vector comparison, and a long one O(log distance).
template <class Predicate>
std::size_t advance_while(std::span<const double> positions, std::size_t from, Predicate holds) {
  if (from + kLanes <= positions.size()) {
    const std::size_t passed = std::countr_one(holds(load(&positions[from])).mask());
    from += passed;
    if (passed < kLanes) return from;
  }
  std::size_t stride = 4;
  for (; from + stride < positions.size() && holds(positions[from + stride]); stride *= 2) {
    from += stride;
  }
  for (; stride > 0; stride /= 2) {
    if (from + stride <= positions.size() && holds(positions[from + stride - 1])) from += stride;
  }
  return from;
}

/// Adds `sign` times the powers of sources [begin, end) in `frame`.
template <std::size_t kTerms>
void add_sources(const Sources& sources, std::size_t begin, std::size_t end, const Frame& frame,
                 double sign, Powers<kTerms>& sums) {
  if (!sources.cells) {
    return add_powers(sources.positions.data(), sources.weights, begin, end, frame, sign, sums);
  }
  const std::size_t held = sources.cells->terms();
  for (; begin < end; ++begin) {
    const double* cell = sources.cells->cell(begin);
    if (cell[0] == 0 && cell[1] == 0 && cell[2] == 0) continue;
    Powers<kTerms> powers;
    for (std::size_t k = 0; k < kTerms; ++k) powers[k] = k < held ? cell[k] : 0;
    if (const double shift = frame(sources.anchors[begin]); shift != 0) shift_powers(powers, shift);
    for (std::size_t k = 0; k < kTerms; ++k) sums[k] += sign * powers[k];
  }
}

}  // namespace
}  // namespace evidens::kde
