#pragma once

// For *.simd.cpp files only. Keep their helpers in unnamed namespaces: a function with external
// linkage and one name in all three copies would be merged by the linker.

#include <cstddef>
#include <xsimd/xsimd.hpp>

#include "support/isa.hpp"

namespace evidens {
namespace {

constexpr Isa kIsa = Isa::EVIDENS_ISA;

/// The widest vector of doubles in this instruction set: 2, 4 or 8 lanes.
using Batch = xsimd::batch<double>;
constexpr std::size_t kLanes = Batch::size;

inline Batch load(const double* from) { return Batch::load_unaligned(from); }
inline void store(double* to, Batch value) { value.store_unaligned(to); }

/// The first `count` (at most kLanes) values at `from`, with `fill` in the other lanes.
inline Batch load_first(const double* from, std::size_t count, double fill = 0.0) {
  double lanes[kLanes];
  for (std::size_t lane = 0; lane < kLanes; ++lane) lanes[lane] = lane < count ? from[lane] : fill;
  return load(lanes);
}

inline void store_first(double* to, std::size_t count, Batch value) {
  double lanes[kLanes];
  store(lanes, value);
  for (std::size_t lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
}

}  // namespace
}  // namespace evidens
