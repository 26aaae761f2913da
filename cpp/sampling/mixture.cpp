#include "sampling/mixture.hpp"

#include <algorithm>
#include <cmath>

namespace evidens::sampling {

double Mixture::log_prior_ratio(const double* squares, std::size_t stride, double* shares) const {
  constexpr double kNegligible = -37;  // exp of this is lost in a sum with 1
  const std::size_t count = components.size();
  double largest = -INFINITY, total = 0;
  for (std::size_t k = 0; k < count; ++k) {
    const Component& part = components[k];
    shares[k] = part.log_height - 0.5 * squares[part.frame * stride] / (part.scale * part.scale);
    largest = std::max(largest, shares[k]);
  }
  for (std::size_t k = 0; k < count; ++k) {
    const double gap = shares[k] - largest;
    total += shares[k] = gap == 0 ? 1 : gap < kNegligible ? 0 : std::exp(gap);
  }
  for (std::size_t k = 0; k < count; ++k) shares[k] /= total;
  return -0.5 * squares[0] - largest - std::log(total);
}

const Mixture::Component& Mixture::pick(const double* shares, double uniform) const {
  for (std::size_t k = 0; k + 1 < components.size(); ++k) {
    uniform -= shares ? shares[k] : components[k].weight;
    if (uniform < 0) return components[k];
  }
  return components.back();
}

}  // namespace evidens::sampling
