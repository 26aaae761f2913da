#include "kde/shape.hpp"

#include <algorithm>

namespace evidens::kde {

void Shape::expand(std::size_t piece, double v, std::size_t count, double* taylor) const {
  const bool nearer_left = v - breaks[piece] < breaks[piece + 1] - v;
  const double offset = v - breaks[nearer_left ? piece : piece + 1];
  std::copy_n(coefficients(piece, nearer_left ? left : right), terms, taylor);
  for (std::size_t done = 0; done < count; ++done) {
    for (std::size_t k = terms - 1; k > done; --k) taylor[k - 1] += offset * taylor[k];
  }
}

std::size_t Shape::piece_at(double v) const {
  std::size_t piece = 0;
  while (piece + 1 < pieces() && v >= breaks[piece + 1]) ++piece;
  return piece;
}

double Shape::operator()(double v) const {
  if (std::isnan(v)) return v;
  double values[kMaxTerms];
  if (gaussian()) {
    if (std::abs(v) > 40) return v > 0 ? step : 0;
    gaussian_derivatives(v, kNormalPeak * std::exp(-0.5 * v * v), 1, values);
  } else {
    if (v < breaks.front() || v > breaks.back()) return v > 0 ? step : 0;
    expand(piece_at(v), v, 1, values);
  }
  return values[0];
}

}  // namespace evidens::kde
