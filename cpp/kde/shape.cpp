#include "kde/shape.hpp"

#include <algorithm>
#include <numbers>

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

void Shape::gaussian_derivatives(double v, double density, std::size_t count, double* out) const {
  // phi^(k) = (-1)^k He_k phi obeys phi^(k+1) = -v phi^(k) - k phi^(k-1).
  double derivatives[2 * kMaxTerms + 16];
  double below = 0, current = density;
  for (std::size_t k = 0; k + 1 < count + terms; ++k) {
    derivatives[k] = current;
    current = -v * current - static_cast<double>(k) * below;
    below = derivatives[k];
  }
  for (std::size_t k = 0; k < count; ++k) out[k] = table[0] * derivatives[k];
  for (std::size_t r = 1; r < terms; ++r) {
    const double coefficient = r % 2 ? -table[r] : table[r];
    for (std::size_t k = 0; k < count; ++k) out[k] += coefficient * derivatives[k + r];
  }
  if (step == 0) return;
  out[0] += step * 0.5 * std::erfc(-v / std::numbers::sqrt2);
  for (std::size_t k = 1; k < count; ++k) out[k] += step * derivatives[k - 1];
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
