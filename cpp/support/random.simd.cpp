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

/// Vectors taken through each operation together, to hide the wait for the operation before.
constexpr std::size_t kAbreast = 2;
using Abreast = Batch[kAbreast];

/// The coefficients run from the highest power down.
template <std::size_t kTerms>
void polynomial(const double (&coefficients)[kTerms], const Abreast& x, Abreast& values) {
  for (Batch& value : values) value = coefficients[0];
#pragma GCC unroll 8
  for (std::size_t term = 1; term < kTerms; ++term) {
    for (std::size_t k = 0; k < kAbreast; ++k) {
      values[k] = xsimd::fma(values[k], x[k], Batch(coefficients[term]));
    }
  }
}

/// u = 2^exponent (1 + ratio) / (1 - ratio), with |ratio| < 0.172.
struct Reduced {
  Batch exponent, ratio;
};

/// For u = (top 40 bits + 1/2) / 2^40.
Reduced reduce(Words words) {
  const Batch uniform = as_batch(((words >> 24) << 12) | kOne) - (1 - 0x1p-41);
  constexpr auto kLowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const Words shifted = as_words(uniform) + (kOne - kLowest);
  const Batch near_one = as_batch((shifted & kMantissa) + kLowest);
  return {as_batch((shifted >> 52) | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023),
          (near_one - 1.0) / (near_one + 1.0)};
}

// Chebyshev interpolants, good to 1e-11 or better.
constexpr double kLog[] = {-0.3921675857848647, -0.4434842868695471, -0.5714433514465032,
                           -0.799999897371345,  -1.3333333335945148, -3.99999999999989};
constexpr double kCosine[] = {0.0018399903949882304, -0.025776317139388986, 0.2353254367875966,
                              -1.3352623152877476,   4.058712107539018,     -4.9348022002498855,
                              0.9999999999992482};
constexpr double kSine[] = {0.0004474973039967673, -0.007364009390585127, 0.0821447957818496,
                            -0.5992644340828,      2.5501640359157465,    -5.16771277998817,
                            3.141592653589636};

/// -2 log u.
void find_squared_radii(const Reduced* u, Batch* squared_radii) {
  Abreast squares, series;
  for (std::size_t k = 0; k < kAbreast; ++k) squares[k] = u[k].ratio * u[k].ratio;
  polynomial(kLog, squares, series);
  for (std::size_t k = 0; k < kAbreast; ++k) {
    squared_radii[k] = xsimd::fma(u[k].ratio, series[k], u[k].exponent * (-2 * std::numbers::ln2));
  }
}

/// Bits 1 to 23 pick an angle pi t with t in (-1/2, 1/2), and bit 0 the half plane.
void store_pairs(const Words* words, const Batch* squared_radii, double* to) {
  Abreast t, squares, cosines, sines, radii;
  for (std::size_t k = 0; k < kAbreast; ++k) {
    radii[k] = xsimd::sqrt(squared_radii[k]);
    t[k] = as_batch(((words[k] & 0xfffffe) << 28) | kOne) - (1.5 - 0x1p-24);
    squares[k] = t[k] * t[k];
  }
  polynomial(kCosine, squares, cosines);
  polynomial(kSine, squares, sines);
  for (std::size_t k = 0; k < kAbreast; ++k, to += 2 * kLanes) {
    const Batch first = radii[k] * (cosines[k] ^ as_batch(words[k] << 63));
    const Batch second = radii[k] * (t[k] * sines[k]);
    store(to, xsimd::zip_lo(first, second));
    store(to + kLanes, xsimd::zip_hi(first, second));
  }
}

}  // namespace

template <>
[[gnu::flatten]] void normal_pairs<kIsa>(std::uint64_t key, std::uint64_t position,
                                         std::size_t pairs, double* to) {
  // Short loops overlap far better in the processor than one long chain of dependencies.
  constexpr std::size_t kVectors = 32;
  Words counters{}, words[kVectors];
  Reduced uniforms[kVectors];
  Batch squares[kVectors];
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    counters[lane] = key + (position + lane) * kStreamStep;
  }
  constexpr std::size_t kPairs = kAbreast * kLanes;
  for (std::size_t left = (pairs + kPairs - 1) / kPairs * kAbreast; left > 0;) {
    const std::size_t count = left < kVectors ? left : kVectors;
    for (std::size_t i = 0; i < count; ++i, counters += kLanes * kStreamStep) {
      words[i] = scramble(counters);
    }
    for (std::size_t i = 0; i < count; ++i) uniforms[i] = reduce(words[i]);
    for (std::size_t i = 0; i < count; i += kAbreast) find_squared_radii(uniforms + i, squares + i);
    for (std::size_t i = 0; i < count; i += kAbreast, to += 2 * kPairs) {
      store_pairs(words + i, squares + i, to);
    }
    left -= count;
  }
}

}  // namespace evidens
