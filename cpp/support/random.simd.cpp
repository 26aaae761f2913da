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

// The polynomials are Chebyshev interpolants, good to 1e-11 or better.

/// -2 log u.
Batch squared_radius(Reduced u) {
  const Batch series =
      polynomial(u.ratio * u.ratio, -3.99999999999989, -1.3333333335945148, -0.799999897371345,
                 -0.5714433514465032, -0.4434842868695471, -0.3921675857848647);
  return xsimd::fma(u.ratio, series, u.exponent * (-2 * std::numbers::ln2));
}

struct Direction {
  Batch cosine, sine;
};

/// Bits 1 to 23 pick an angle pi t with t in (-1/2, 1/2), and bit 0 the half plane.
Direction direction(Words words) {
  const Batch t = as_batch(((words & 0xfffffe) << 28) | kOne) - (1.5 - 0x1p-24);
  const Batch square = t * t;
  const Batch cosine = polynomial(square, 0.9999999999992482, -4.9348022002498855,
                                  4.058712107539018, -1.3352623152877476, 0.2353254367875966,
                                  -0.025776317139388986, 0.0018399903949882304);
  const Batch sine = t * polynomial(square, 3.141592653589636, -5.16771277998817,
                                    2.5501640359157465, -0.5992644340828, 0.0821447957818496,
                                    -0.007364009390585127, 0.0004474973039967673);
  return {cosine ^ as_batch(words << 63), sine};
}

}  // namespace

template <>
[[gnu::flatten]] void normal_pairs<kIsa>(std::uint64_t key, std::uint64_t position,
                                         std::size_t pairs, double* to) {
  // Short loops overlap far better in the processor than one long chain of dependencies.
  constexpr std::size_t kVectors = 32;
  Words counters{}, words[kVectors];
  Reduced uniforms[kVectors];
  Batch radii[kVectors];
  Direction directions[kVectors];
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    counters[lane] = key + (position + lane) * kStreamStep;
  }
  for (std::size_t left = (pairs + kLanes - 1) / kLanes; left > 0;) {
    const std::size_t count = left < kVectors ? left : kVectors;
    for (std::size_t i = 0; i < count; ++i, counters += kLanes * kStreamStep) {
      words[i] = scramble(counters);
    }
    for (std::size_t i = 0; i < count; ++i) uniforms[i] = reduce(words[i]);
    for (std::size_t i = 0; i < count; ++i) radii[i] = squared_radius(uniforms[i]);
    for (std::size_t i = 0; i < count; ++i) {
      radii[i] = xsimd::sqrt(radii[i]);
      directions[i] = direction(words[i]);
    }
    for (std::size_t i = 0; i < count; ++i, to += 2 * kLanes) {
      const Batch first = radii[i] * directions[i].cosine, second = radii[i] * directions[i].sine;
      store(to, xsimd::zip_lo(first, second));
      store(to + kLanes, xsimd::zip_hi(first, second));
    }
    left -= count;
  }
}

}  // namespace evidens
