#pragma once

// For *.simd.cpp files only.

#include "multivariate/profile.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

inline Batch dome(Batch square) { return xsimd::max(1.0 - square, Batch(0.0)); }
inline Batch cone(Batch square) { return dome(xsimd::sqrt(square)); }

/// Calls work(kernel), where kernel maps squared distances to a compact profile's values.
template <class Work>
void with_kernel(const Profile& profile, Work work) {
  if (profile.form == Profile::Form::cone) return work([](Batch square) { return cone(square); });
  if (profile.form == Profile::Form::series) {
    return work([&](Batch square) {
      Batch last(0.0), before(0.0);
      if (xsimd::none(square < 1.0)) return last;
      const Batch x = 2.0 * xsimd::sqrt(cone(square)) - 1.0;
      for (std::size_t k = profile.terms; k-- > 0;) {
        const Batch next = xsimd::fma(x + x, last, profile.series[k] - before);
        before = last, last = next;
      }
      return xsimd::select(square < 1.0, last - x * before, Batch(0.0));
    });
  }
  if (profile.power == 1) return work([](Batch square) { return dome(square); });
  work([power = profile.power](Batch square) {
    Batch value = xsimd::select(square <= 1.0, Batch(1.0), Batch(0.0));
    for (int k = 0; k < power; ++k) value *= dome(square);
    return value;
  });
}

}  // namespace
}  // namespace evidens::multivariate
