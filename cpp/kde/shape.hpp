#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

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
  void gaussian_derivatives(double v, double density, std::size_t count, double* out) const;

  double operator()(double v) const;
};

}  // namespace evidens::kde
