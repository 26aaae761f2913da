#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "support/isa.hpp"

namespace evidens {

/// SplitMix64 (Steele, Lea and Flood 2014), used as a counter-based generator: word i of the stream
/// `key` is scramble(key + i * kStreamStep). Any stretch of a stream can be computed without the
/// words before it, so draws do not depend on how the work is split.
constexpr std::uint64_t kStreamStep = 0x9e3779b97f4a7c15;

/// Scrambles one 64-bit word, or each lane of a vector of them.
template <class Word>
[[gnu::always_inline]] inline Word scramble(Word word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

/// Writes 2 * `pairs` standard normals, a pair from each word from `position` on. `to` needs room
/// for a multiple of 16 pairs. Box-Muller with 40 bits for the radius and 24 for the angle: the
/// tails reach 7.5 standard deviations, and each value is within 1e-11 of the formula.
template <Isa>
void normal_pairs(std::uint64_t key, std::uint64_t position, std::size_t pairs, double* to);

/// The first `count` normals of a stream, on the threads.
void fill_normals(std::uint64_t key, double* to, std::size_t count);

/// Sequential draws from one stream, for plain C++.
class RandomStream {
 public:
  /// Stream number `stream` of `seed`. Take the seed from the caller's NumPy generator.
  explicit RandomStream(std::uint64_t seed, std::uint64_t stream = 0)
      : key_(scramble(scramble(seed) + stream * kStreamStep)) {}

  std::uint64_t bits() { return scramble(key_ + position_++ * kStreamStep); }

  /// Uniform on (0, 1), ends excluded.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  /// Uniform on 0 .. count - 1, with a bias below count / 2^64.
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>((static_cast<__uint128_t>(bits()) * count) >> 64);
  }

 private:
  std::uint64_t key_;
  std::uint64_t position_ = 0;
};

}  // namespace evidens
