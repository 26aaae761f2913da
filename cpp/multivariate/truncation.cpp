#include "multivariate/truncation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "multivariate/pieces.hpp"

namespace evidens::multivariate {
namespace {

/// Floors for a whitened coordinate's variance: before the cut, where columns are nearly collinear,
/// and after it, where the box is far narrower than the kernel.
constexpr double kLeastUncut = 1e-14, kLeastCut = 1e-3;
constexpr double kLeastMass = 1e-300;

double dot(const double* a, const double* b, std::size_t size) {
  return std::transform_reduce(a, a + size, b, 0.0);
}

/// Overwrites the lower triangle with its Cholesky factor. A pivot below `least` is raised to it,
/// and its coordinate taken to be independent of the later ones.
void factorise(double* matrix, std::size_t size, double least) {
  for (std::size_t i = 0; i < size; ++i) {
    if (i % 64 == 63) checkpoint();
    double* row = matrix + i * size;
    for (std::size_t j = 0; j <= i; ++j) {
      const double* other = matrix + j * size;
      for (std::size_t k = 0; k < j; ++k) row[j] -= row[k] * other[k];
      if (j == i) break;
      row[j] = other[j] > std::sqrt(least) ? row[j] / other[j] : 0;
    }
    row[i] = std::sqrt(std::max(row[i], least));
  }
}

void solve_lower(const double* factor, std::size_t size, double* x) {
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < i; ++j) x[i] -= factor[i * size + j] * x[j];
    x[i] /= factor[i * size + i];
  }
}

void solve_transposed(const double* factor, std::size_t size, double* x) {
  for (std::size_t i = size; i-- > 0;) {
    for (std::size_t j = i + 1; j < size; ++j) x[i] -= factor[j * size + i] * x[j];
    x[i] /= factor[i * size + i];
  }
}

/// Written so that NaN gives `low`.
double clamped(double x, double low, double high) { return std::min(std::max(low, x), high); }

/// One coordinate's distribution: see KernelChain::tables.
struct Table {
  const double* entries;
  double cells;

  /// Columns [First, First + Count), interpolated at a share of the way down the table.
  template <int First, int Count>
  std::array<double, Count> at(double share) const {
    const double place = clamped(share * cells, 0, cells - 1e-9);
    const auto cell = static_cast<std::ptrdiff_t>(place);
    const double* row = entries + 4 * cell + First;
    std::array<double, Count> found;
    for (int k = 0; k < Count; ++k) found[k] = row[k] + (place - cell) * (row[k + 4] - row[k]);
    return found;
  }
};

/// Cuts the kernel for one point after another.
class Cutter {
 public:
  Cutter(const KernelChain& chain, const double* correlation, std::size_t axes)
      : chain_(chain), correlation_(correlation), axes_(axes) {}

  /// Each axis's entry in the arrays is `stride` numbers after the one before.
  void cut(const double* below, const double* above, std::size_t stride, double* to) {
    for (std::size_t k = 0; k < axes_ + 2; ++k) to[k * stride] = 0;
    line_up(below, above, stride);
    if (count_ == 0) return;
    start();
    double mass = 1;
    for (std::size_t j = 0; j < count_ && mass > kLeastMass; ++j) {
      if (count_ > 64) checkpoint();
      find_ranges(j);
      mass = draw(j);
    }
    to[0] = std::log(std::max(mass, kLeastMass));
    if (!(mass > kLeastMass)) return;
    find_moments(mass);
    factorise(covariance_.data(), count_, kLeastCut);
    solve_lower(covariance_.data(), count_, means_.data());
    for (const double mean : means_) to[stride] += mean * mean;
    solve_transposed(covariance_.data(), count_, means_.data());
    solve_transposed(factor_.data(), count_, means_.data());
    for (std::size_t j = 0; j < count_; ++j) to[(ends_[j].axis + 2) * stride] = means_[j];
  }

 private:
  struct Ends {
    std::size_t axis;
    double below, above;
    double depth() const { return std::min(-below, above); }
  };

  /// Lists the axes that are cut, the nearest bound first, and factorises their correlation.
  void line_up(const double* below, const double* above, std::size_t stride) {
    ends_.clear();
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      const Ends ends{axis, below[axis * stride], above[axis * stride]};
      if (!std::isfinite(ends.depth())) continue;
      ends_.insert(std::ranges::upper_bound(ends_, ends.depth(), {}, &Ends::depth), ends);
    }
    count_ = ends_.size();
    factor_.resize(count_ * count_);
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        factor_[i * count_ + j] = correlation_[ends_[i].axis * axes_ + ends_[j].axis];
      }
    }
    factorise(factor_.data(), count_, kLeastUncut);
  }

  void start() {
    const auto& rule = chain_.rules[std::min(count_, chain_.rules.size()) - 1];
    nodes_ = rule.nodes, probabilities_ = rule.rows + 2 * nodes_;
    weights_.assign(rule.rows, rule.rows + nodes_);
    radii_.assign(rule.rows + nodes_, probabilities_);
    values_.assign(count_ * nodes_, 0.0);
    scratch_.resize(nodes_), means_.resize(count_), raw_means_.resize(count_);
    covariance_.resize(count_ * count_);
    later_.resize(count_);
    for (std::size_t i = 0; i < count_; ++i) later_[i] = dot(factor(i), factor(i), i + 1);
  }

  /// The range of coordinate j, as shares of the radius. It leaves out what would put a closely
  /// correlated axis beyond its bounds, where the integrand would otherwise have a step.
  void find_ranges(std::size_t j) {
    lows_.assign(nodes_, -1.0), highs_.assign(nodes_, 1.0);
    for (std::size_t i = j; i < count_; ++i) {
      const double slope = factor(i)[j];
      later_[i] -= slope * slope;
      if (i > j && slope * slope <= later_[i]) continue;
      const double play = i > j ? std::sqrt(std::max(later_[i], 0.0)) / std::abs(slope) : 0;
      const double first = slope > 0 ? ends_[i].below : ends_[i].above;
      const double last = slope > 0 ? ends_[i].above : ends_[i].below;
      const double* shifts = values(i);
      for (std::size_t n = 0; n < nodes_; ++n) {
        const double scale = 1 / (slope * radii_[n]);
        lows_[n] = std::max(lows_[n], (first - shifts[n]) * scale - play);
        highs_[n] = std::min(highs_[n], (last - shifts[n]) * scale + play);
      }
    }
  }

  /// Sets coordinate j at each node, and returns the mass left. Its mean and variance within its
  /// range are known, so the rule's errors in those are noted, to be taken off the moments.
  double draw(std::size_t j) {
    const std::size_t level = std::min(j, chain_.levels - 1);
    const Table table{chain_.tables + 4 * level * (chain_.cells + 1), 1.0 * chain_.cells};
    double *own = values(j), total = 0, first_error = 0, second_error = 0;
    for (std::size_t n = 0; n < nodes_; ++n) {
      const double low = std::min(lows_[n], 1.0), high = std::max(highs_[n], low);
      const auto from = table.at<0, 3>((low + 1) / 2), to = table.at<0, 3>((high + 1) / 2);
      const double mass = to[0] - from[0], inverse = 1 / std::max(mass, kLeastMass);
      const double mean = clamped((to[1] - from[1]) * inverse, low, high);
      double share = mean;
      if (j + 1 < count_) {
        share = table.at<3, 1>(from[0] + mass * probabilities_[j * nodes_ + n])[0];
        share = clamped(share, low, high);
      }
      const double radius = radii_[n], scale = weights_[n] * radius;
      total += weights_[n] *= mass;
      own[n] = radius * share;
      first_error += scratch_[n] = scale * mass * (share - mean);
      second_error += scale * radius * (mass * share * share - (to[2] - from[2]));
      if (chain_.shrinks) radii_[n] *= std::sqrt(std::max(1 - share * share, 1e-30));
    }
    means_[j] = -first_error / total;
    double* errors = &covariance_[j * count_];
    for (std::size_t i = 0; i < j; ++i)
      errors[i] = -dot(scratch_.data(), values(i), nodes_) / total;
    errors[j] = -second_error / total;
    for (std::size_t i = j + 1; i < count_; ++i) {
      double *shifts = values(i), slope = factor(i)[j];
      for (std::size_t n = 0; n < nodes_; ++n) shifts[n] += slope * own[n];
    }
    return total;
  }

  /// With the errors taken off, these are exact for independent coordinates, even from one node.
  void find_moments(double mass) {
    for (std::size_t i = 0; i < count_; ++i) {
      if (count_ > 64) checkpoint();
      const double *own = values(i), scale = 1 / mass;
      for (std::size_t n = 0; n < nodes_; ++n) scratch_[n] = weights_[n] * scale * own[n];
      means_[i] += raw_means_[i] = std::reduce(scratch_.begin(), scratch_.end());
      for (std::size_t j = 0; j <= i; ++j) {
        covariance_[i * count_ + j] += dot(scratch_.data(), values(j), nodes_) -
                                       means_[i] * (j < i ? raw_means_[j] : means_[i]);
      }
    }
  }

  const double* factor(std::size_t row) const { return &factor_[row * count_]; }
  /// At each node: the coordinate once drawn, and until then what earlier ones add on its axis.
  double* values(std::size_t coordinate) { return &values_[coordinate * nodes_]; }

  const KernelChain& chain_;
  const double *correlation_, *probabilities_ = nullptr;
  std::size_t axes_, count_ = 0, nodes_ = 0;
  std::vector<Ends> ends_;
  /// For each coordinate; `later_` is the variance that those not yet drawn add on its axis.
  std::vector<double> factor_, later_, means_, raw_means_, covariance_;
  /// For each node.
  std::vector<double> weights_, radii_, lows_, highs_, scratch_, values_;
};

}  // namespace

void truncate(const KernelChain& chain, const double* correlation, std::size_t axes,
              std::span<const double> below, std::span<const double> above, double* to) {
  const std::size_t size = below.size() / axes;
  const double cost = 50 + chain.rules.back().nodes * axes * (10 + 0.5 * axes);
  in_pieces(size, cost, [&](std::size_t begin, std::size_t end) {
    Cutter cutter(chain, correlation, axes);
    for (std::size_t i = begin; i < end; ++i) cutter.cut(&below[i], &above[i], size, to + i);
  });
}

}  // namespace evidens::multivariate
