#include "bandwidth/pairs.hpp"

#include <numbers>

namespace evidens::bandwidth {

namespace {

using std::numbers::sqrt2;

/// A node with this share of the self-pairs' mass is heavy enough for its own image to matter.
constexpr double kHeavyShare = 0.117;

/// The mean of max(Z - u, 0) for a standard normal Z.
double normal_excess(double u) {
  return kde::kNormalPeak * std::exp(-u * u / 2) - u * std::erfc(u / sqrt2) / 2;
}

/// A smooth function of a depth in bandwidths, by cubic interpolation to about 1e-6 of its peak.
class Table {
 public:
  template <class Function>
  explicit Table(Function function) {
    for (int i = 0; i < kSize; ++i) values_[i] = function(kLeast + (i - 1) / kPerUnit);
  }

  double operator()(double u) const {
    const double position = std::min(kSize - 4.0, std::max(0.0, (u - kLeast) * kPerUnit));
    const int i = static_cast<int>(position);
    const double t = position - i, *const y = &values_[i];
    return y[1] + t * (y[2] - y[1]) -
           t * (1 - t) * ((2 - t) * (y[0] - 2 * y[1] + y[2]) + (1 + t) * (y[1] - 2 * y[2] + y[3])) *
               (1.0 / 6);
  }

 private:
  static constexpr double kLeast = -3, kPerUnit = 48;
  static constexpr int kSize = 14 * 48;
  double values_[kSize];
};

/// What smoothing twice, less twice what smoothing once does, adds to a kink, at each depth.
const Table& smoothed_kink() {
  static const Table table(
      [](double u) { return sqrt2 * normal_excess(u / sqrt2) - 2 * normal_excess(u); });
  return table;
}

/// `normal_derivative` of an even order up to 12.
const Table& tabulated_derivative(int order) {
  static const auto tables = [] {
    std::vector<Table> all;
    for (int each = 0; each <= 12; each += 2) all.emplace_back(normal_derivative(each));
    return all;
  }();
  return tables[order / 2];
}

}  // namespace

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
  if (summary.nodes.blocks.empty()) {
    // Paired with its own image, a heavy row at a bound would pull the bandwidth to zero.
    const bool mirrors = !summary.domain.open() && !summary.domain.periodic();
    for (std::size_t i = 0; mirrors && i < summary.nodes.size(); ++i) {
      if (summary.nodes.own[i] * most_size_ < kHeavyShare) continue;
      for (const double end : {summary.domain.low, summary.domain.high}) {
        if (std::isfinite(end))
          reflections_.push_back({2 * std::abs(summary.nodes.x[i] - end), summary.nodes.own[i]});
      }
    }
    return;
  }
  const double kept = sum_of(summary.nodes.mass);
  independent_mass_ = 1;
  for (const std::vector<double>& masses : summary.nodes.blocks) {
    const double share = sum_of(masses) / kept;
    Points& points = block_points_.emplace_back();
    for (std::size_t i = 0; i < masses.size(); ++i) {
      if (masses[i] > 0) points.push(summary.nodes.x[i], masses[i]);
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
  for (const auto [distance, mass] : reflections_)
    sum -= mass * shape(distance / (h * shape.scale)) / h;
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

template <class Term>
double Pairs::over_kinks(double width, Term term) {
  const Domain& domain = summary_.domain;
  // A slope means nothing if a few rows hold most of the weight.
  if (domain.boundary != Boundary::linear || !reflections_.empty()) return 0;
  double total = 0;
  for (const double end : {domain.low, domain.high}) {
    if (std::isinf(end)) continue;
    // A quadratic fitted by least squares with weights (1 - t)^2.
    const double span = std::min(width, domain.span());
    const double slope = whole_.sum_from(end, span / 6, 1.2 * span, [&](double depth) {
      const double t = std::min(depth / span, 1.0);
      return (1 - t) * (1 - t) * (-90 + t * (780 - 1050 * t));
    });
    // Kinks are taken out one at a time, which fails once smoothing spans both bounds.
    const double share = std::min(domain.span() / (2 * width), 1.0);
    if (slope != 0) total += term(end, share * slope / (span * span));
  }
  return total;
}

double Pairs::risk(const Kernel& kernel, double h) {
  const double overlap = mean(kernel.self_convolution, h);
  const double g = h * gaussian_kernel().canonical_scale / kernel.canonical_scale;
  const double kinks = over_kinks(6 * g, [&](double end, double slope) {
    const Table& kink = smoothed_kink();
    const double cross = whole_.sum_from(
        end, g, 8 * g, [&, per_g = 1 / g](double depth) { return kink(depth * per_g); });
    return slope * g * (4 * (sqrt2 - 1) / 3 * kde::kNormalPeak * slope * g * g - 4 * cross);
  });
  return variance(kernel.self_convolution, h, overlap) + overlap - 2 * mean(kernel.shape, h) +
         kinks;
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
  const double kinks = over_kinks(3.5 * g, [&](double end, double slope) {
    const Table& bend = tabulated_derivative(2 * order - 2);
    const double cross =
        whole_.sum_from(end, g / 2, kGaussianReach * g,
                        [&, per_g = 1 / g](double depth) { return bend(depth * per_g); });
    return slope * g * (2 * slope * g * g * normal_derivative(2 * order - 4)(0) - 4 * cross);
  });
  const double pairs = (order % 2 ? -1 : 1) * (mean(normal_derivative(2 * order), g) + kinks);
  const double alone = odd_product(order) * kde::kNormalPeak / (g * size);
  return std::max(pairs + alone, 1e-6 * alone) / std::pow(g, 2 * order);
}

}  // namespace evidens::bandwidth
