#include "support/random.hpp"

#include <bit>
#include <numbers>

#include "support/simd.hpp"

namespace evidens {
namespace {

// The compiler's own vectors multiply 64-bit integers on every target, which xsimd's do not.
using Words [[gnu::vector_size(sizeof(Batch))]] = std::uint64_t;

constexpr std::uint64_t kOne = std::bit_cast<std::uint64_t>(1.0);
constexpr std::uint64_t kMantissa = (std::uint64_t{1} << 52) - 1;

Batch as_batch(Words words) { return std::bit_cast<Batch::register_type>(words); }
Words as_words(Batch values) { return std::bit_cast<Words>(Batch::register_type(values)); }

template <class... Higher>
Batch polynomial(Batch x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return xsimd::fma(polynomial(x, higher...), x, Batch(constant));
  }
}

/// -2 log u, for u = (top 40 bits + 1/2) / 2^40. Relative error 1e-13.
Batch squared_radius(Words words) {
  const Batch uniform = as_batch(((words >> 24) << 12) | kOne) - (1 - 0x1p-41);
  // Write u as 2^exponent times a number within a factor sqrt(2) of 1.
  constexpr auto kLowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const Words shifted = as_words(uniform) + (kOne - kLowest);
  const Batch near_one = as_batch((shifted & kMantissa) + kLowest);
  const Batch exponent =
      as_batch((shifted >> 52) | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const Batch s = (near_one - 1.0) / (near_one + 1.0);
  const Batch series = polynomial(s * s, -4.0, -4.0 / 3, -4.0 / 5, -4.0 / 7, -4.0 / 9, -4.0 / 11,
                                  -4.0 / 13, -4.0 / 15);
  return xsimd::fma(s, series, exponent * (-2 * std::numbers::ln2));
}

/// Two normals a lane. Bits 1 to 23 pick an angle in (-pi/2, pi/2), and bit 0 the half plane.
void store_pairs(Words words, Batch radius, double* to) {
  const Batch fraction = as_batch(((words & 0xfffffe) << 28) | kOne) - (1.5 - 0x1p-24);
  const Batch half = fraction * (std::numbers::pi / 2);
  const Batch square = half * half;
  const Batch sine = half * polynomial(square, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880,
                                       -1.0 / 39916800, 1.0 / 6227020800);
  const Batch cosine = polynomial(square, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320,
                                  -1.0 / 3628800, 1.0 / 479001600);
  const Batch chord = (radius + radius) * sine;
  const Batch first = xsimd::fnma(chord, sine, radius) ^ as_batch(words << 63);
  const Batch second = chord * cosine;
  store(to, xsimd::zip_lo(first, second));
  store(to + kLanes, xsimd::zip_hi(first, second));
}

}  // namespace

template <>
void normal_pairs<kIsa>(std::uint64_t key, std::uint64_t position, std::size_t pairs, double* to) {
  // Three short loops overlap far better in the processor than one long chain of dependencies.
  constexpr std::size_t kVectors = 32;
  Words counters{}, words[kVectors];
  Batch radii[kVectors];
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    counters[lane] = key + (position + lane) * kStreamStep;
  }
  for (std::size_t left = pairs / kLanes; left > 0;) {
    const std::size_t count = left < kVectors ? left : kVectors;
    for (std::size_t i = 0; i < count; ++i, counters += kLanes * kStreamStep) {
      words[i] = scramble(counters);
    }
    for (std::size_t i = 0; i < count; ++i) radii[i] = xsimd::sqrt(squared_radius(words[i]));
    for (std::size_t i = 0; i < count; ++i, to += 2 * kLanes) store_pairs(words[i], radii[i], to);
    left -= count;
  }
}

}  // namespace evidens
