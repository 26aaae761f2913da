#include "bandwidth/pairs.hpp"

#include <numbers>

namespace evidens::bandwidth {

using std::numbers::sqrt2;

const Kernel& gaussian_kernel() {
  static constexpr double kWiderPeak[] = {1 / sqrt2};
  static const Kernel kernel{normal_derivative(0),
                             {{}, kWiderPeak, 1, 0, sqrt2},
                             2,
                             std::pow(std::numbers::inv_sqrtpi / 2, 0.2)};
  return kernel;
}

kde::Shape normal_derivative(int order) {
  static constexpr double kLastIsOne[15] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  const auto terms = static_cast<std::size_t>(order + 1);
  return {{}, std::span(kLastIsOne).last(terms), terms};
}

double odd_product(int count) { return count == 0 ? 1 : (2 * count - 1) * odd_product(count - 1); }

double normal_roughness(int order, double deviation) {
  return odd_product(order) * kde::kNormalPeak / std::pow(sqrt2 * deviation, 2 * order + 1);
}

Pairs::Pairs(const Summary& summary, double effective_size, Precision precision)
    : summary_(summary),

      most_size_(summary.size()),
      size_(std::min(effective_size, most_size_)),
      independent_mass_(1 - 1 / most_size_),
      // For a chain, the self-pairs go with the rest of their block.
      whole_(summary.nodes,
             summary.nodes.blocks.empty() ? summary.nodes.own : std::span<const double>(),
             summary.domain, summary.resolution, precision) {
  if (summary.nodes.blocks.empty()) return;
  const double kept = sum_of(summary.nodes.mass);
  independent_mass_ = 1;
  for (const std::vector<double>& masses : summary.nodes.blocks) {
    const double share = sum_of(masses) / kept;
    Points& points = block_points_.emplace_back();
    for (std::size_t i = 0; i < masses.size(); ++i) {
      if (masses[i] > 0) points.x.push_back(summary.nodes.x[i]), points.mass.push_back(masses[i]);
    }
    if (points.size() == 0) continue;
    blocks_.emplace_back(points, std::span<const double>(), summary.domain, summary.resolution,
                         precision);
    independent_mass_ -= share * share;
  }
}

double Pairs::mean(const kde::Shape& shape, double h) {
  double sum = whole_.sum(shape, h);
  for (Spectrum& block : blocks_) sum -= block.sum(shape, h);
  return sum / independent_mass_;
}

double Pairs::nearby(double h) {
  double mass = whole_.nearby(h);
  for (Spectrum& block : blocks_) mass -= block.nearby(h);
  return mass / independent_mass_;
}

double Pairs::variance(const kde::Shape& self_convolution, double h, double mean_overlap) {
  const double alone = self_convolution(0) / h;
  if (blocks_.empty()) return (alone - mean_overlap) / size_;
  return whole_.sum(self_convolution, h) + alone * summary_.own_left_out - mean_overlap;
}

double Pairs::risk(const Kernel& kernel, double h) {
  const double overlap = mean(kernel.self_convolution, h);
  return variance(kernel.self_convolution, h, overlap) + overlap - 2 * mean(kernel.shape, h);
}

double Pairs::size_at(double h) {
  if (blocks_.empty()) return size_;
  // The variance is R(K) / (size h) plus terms that vary little with h.
  const kde::Shape& overlap = gaussian_kernel().self_convolution;
  const auto at = [&](double width) { return variance(overlap, width, mean(overlap, width)); };
  const double wide = std::min(h * sqrt2, summary_.domain.span()), narrow = wide / 2;
  const double inverse = (at(narrow) - at(wide)) * wide / overlap(0);
  return 1 / std::fmin(std::fmax(inverse, 1 / most_size_), 1 / size_);
}

double Pairs::roughness(int order, double pilot, double size) {
  const double g = std::fmin(std::fmax(pilot, kLeastCells * summary_.resolution),
                             std::min(summary_.domain.span(), 1e15));
  const double pairs = (order % 2 ? -1 : 1) * mean(normal_derivative(2 * order), g);
  const double alone = odd_product(order) * kde::kNormalPeak / (g * size);
  return std::max(pairs + alone, 1e-6 * alone) / std::pow(g, 2 * order);
}

}  // namespace evidens::bandwidth
