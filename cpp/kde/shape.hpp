#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <span>
#include <type_traits>

#include "support/isa.hpp"

namespace evidens::kde {

constexpr std::size_t kMaxTerms = 24;
constexpr double kNormalPeak = 0.3989422804014327;

/// A function S(v) of v = (point - value) / (scale * bandwidth), summed over a sample: a kernel,
/// or its derivative, integral, square or self-convolution. It is either polynomial pieces between
/// `breaks`, or, with no breaks, sum_r c_r He_r(v) phi(v) + step Phi(v).
struct Shape {
  enum Origin { left, middle, right };

  /// Zero or powers of two, so that comparing v with one is comparing the difference with an exact
  /// multiple of the bandwidth. The support is closed at both ends.
  std::span<const double> breaks;
  /// (piece, origin, term) coefficients, or the c_r.
  std::span<const double> table;
  std::size_t terms = 0;
  /// The value far to the right.
  double step = 0;
  double scale = 1;

  bool gaussian() const { return breaks.empty(); }
  std::size_t pieces() const { return breaks.size() - 1; }

  /// A Gaussian shape is below 1e-15 of its peak beyond this v.
  double gaussian_reach() const { return 8.5 + 0.25 * static_cast<double>(terms - 1); }

  /// The least difference point - value that lies past break `index`.
  double threshold(std::size_t index, double bandwidth) const {
    const double at = breaks[index] * bandwidth;
    return index == pieces() ? std::nextafter(at, std::numeric_limits<double>::infinity()) : at;
  }

  const double* coefficients(std::size_t piece, Origin origin) const {
    return &table[(3 * piece + origin) * terms];
  }

  /// The first `count` Taylor coefficients at v of a piece. They come from its nearer end, so they
  /// keep their relative accuracy where the piece goes to zero.
  void expand(std::size_t piece, double v, std::size_t count, double* taylor) const;

  /// The piece that holds v, which must lie in the support.
  std::size_t piece_at(double v) const;

  /// The first `count` derivatives at v of a Gaussian shape, the zeroth included. `density` is
  /// phi(v), which the caller may have scaled against underflow if there is no step.
  /// Vectors of v serve shapes with no step.
  template <class Number>
  void gaussian_derivatives(Number v, Number density, std::size_t count, Number* out) const {
    // phi^(k) = (-1)^k He_k phi obeys phi^(k+1) = -v phi^(k) - k phi^(k-1).
    Number derivatives[2 * kMaxTerms + 16];
    Number below(0.0), current = density;
    for (std::size_t k = 0; k < count + terms - 1 || k < count; ++k) {
      derivatives[k] = current;
      if (k < count) out[k] = table[0] * current;
      current = -v * current - static_cast<double>(k) * below;
      below = derivatives[k];
    }
    for (std::size_t r = 1; r < terms; ++r) {
      const double coefficient = r % 2 ? -table[r] : table[r];
      for (std::size_t k = 0; k < count; ++k) out[k] += coefficient * derivatives[k + r];
    }
    if constexpr (std::is_same_v<Number, double>) {
      if (step == 0) return;
      out[0] += step * 0.5 * std::erfc(-v / std::numbers::sqrt2);
      for (std::size_t k = 1; k < count; ++k) out[k] += step * derivatives[k - 1];
    }
  }

  double operator()(double v) const;
};

/// The shape at each u / scale.
template <Isa>
void shape_values(const Shape& shape, std::span<const double> u, double* values);

}  // namespace evidens::kde
