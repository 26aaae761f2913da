#pragma once

// For *.simd.cpp files only.

#include <cstdint>

#include "multivariate/profile.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

constexpr double kLog2 = 0.6931471805599453;
/// exp(-r^2 / 2) = 2^(-kDecay r^2)
constexpr double kDecay = 0.5 / kLog2;

using Bits = xsimd::batch<std::uint64_t>;

/// Turns each t <= 0 into 2^t, within 4e-14 (relative), or 2^-1000 if that is more. A Chebyshev fit
/// on [-1/2, 1/2]; the vectors advance in step, as one alone would wait on each multiplication.
/// Degree 5 is within 4e-6.
template <std::size_t Degree = 9, std::size_t Count>
[[gnu::always_inline]] inline void raise_two(Batch (&t)[Count]) {
  constexpr double kRounder = 0x1.8p52 + 1023;
  constexpr double kTerms[] = {1.0212097549811005e-07, 1.3259945262689143e-06,
                               1.5252640059770786e-05, 0.00015403432339553542,
                               0.001333355825801874,   0.009618129195951041,
                               0.05550410866428854,    0.24022650695631514,
                               0.6931471805599526,     1.0};
  Batch rounded[Count], value[Count];
  for (std::size_t i = 0; i < Count; ++i) {
    t[i] = xsimd::max(t[i], Batch(-1000.0));
    rounded[i] = t[i] + kRounder;
    t[i] -= rounded[i] - kRounder;
    value[i] = Batch(kTerms[9 - Degree]);
  }
  for (std::size_t k = 10 - Degree; k < 10; ++k) {
    for (std::size_t i = 0; i < Count; ++i) value[i] = xsimd::fma(value[i], t[i], Batch(kTerms[k]));
  }
  for (std::size_t i = 0; i < Count; ++i) {
    const Bits exponent = xsimd::bitwise_cast<std::uint64_t>(rounded[i]) << 52;
    t[i] = value[i] * xsimd::bitwise_cast<double>(exponent);
  }
}

inline Batch dome(Batch square) { return xsimd::max(1.0 - square, Batch(0.0)); }
inline Batch cone(Batch square) { return dome(xsimd::sqrt(square)); }

/// Calls work(kernel), where kernel maps squared distances to the profile's values. Its
/// Gaussian is for grids, and has five digits.
template <class Work>
void with_kernel(const Profile& profile, Work work) {
  if (profile.form == Profile::Form::gaussian) {
    return work([](Batch square) {
      Batch exponent[] = {xsimd::max(square * -kDecay, Batch(-200.0))};
      raise_two<5>(exponent);
      return exponent[0];
    });
  }
  if (profile.form == Profile::Form::cone) return work([](Batch square) { return cone(square); });
  if (profile.form == Profile::Form::series) {
    return work([&](Batch square) {
      Batch last(0.0), before(0.0);
      if (xsimd::none(square < 1.0)) return last;
      const Batch x = 2.0 * xsimd::sqrt(cone(square)) - 1.0;
      for (std::size_t k = profile.terms; k-- > 0;) {
        const Batch next = xsimd::fma(x + x, last, profile.series[k] - before);
        before = last;
        last = next;
      }
      return xsimd::select(square < 1.0, last - x * before, Batch(0.0));
    });
  }
  if (profile.power == 1) return work([](Batch square) { return dome(square); });
  work([power = profile.power](Batch square) {
    // A flat kernel includes its edge, where (5/13)^2 + (12/13)^2 may round to just over 1.
    Batch value = xsimd::select(square <= 1 + 0x1p-51, Batch(1.0), Batch(0.0));
    for (int k = 0; k < power; ++k) value *= dome(square);
    return value;
  });
}

}  // namespace
}  // namespace evidens::multivariate
