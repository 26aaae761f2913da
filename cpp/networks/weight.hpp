#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace evidens::networks {

/// A weight as mantissa * 2^exponent: those of graphs span far more than a double's range.
struct Weight {
  double mantissa;
  std::int64_t exponent;
};

constexpr Weight kZeroWeight{0, -(std::int64_t{1} << 52)}, kUnitWeight{1, 0};

inline Weight from_log(double log_weight) {
  const double log2 = log_weight * std::numbers::log2e;
  if (!(std::abs(log2) < 1e14)) return kZeroWeight;
  const double whole = std::floor(log2);
  return {std::exp2(log2 - whole), static_cast<std::int64_t>(whole)};
}

/// weight / 2^exponent. The scale stops at 2^-600, far below any term that counts, so that
/// products stay normal numbers.
inline double on_scale(Weight weight, std::int64_t exponent) {
  const auto biased = std::clamp<std::int64_t>(weight.exponent - exponent, -600, 600) + 1023;
  return weight.mantissa * std::bit_cast<double>(static_cast<std::uint64_t>(biased) << 52);
}

inline Weight operator*(Weight a, Weight b) {
  return {a.mantissa * b.mantissa, a.exponent + b.exponent};
}

inline Weight operator-(Weight a) { return {-a.mantissa, a.exponent}; }

inline Weight& operator+=(Weight& sum, Weight term) {
  const std::int64_t exponent = std::max(sum.exponent, term.exponent);
  return sum = {on_scale(sum, exponent) + on_scale(term, exponent), exponent};
}

}  // namespace evidens::networks
