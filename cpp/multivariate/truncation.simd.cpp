#include "multivariate/truncation.hpp"

#include <cstdint>
#include <utility>

#include "support/interrupt.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

using xsimd::max, xsimd::min, xsimd::select;

/// Floors for a whitened coordinate's variance: before the cut, where columns are nearly collinear,
/// and after it, where the box is far narrower than the kernel.
constexpr double kLeastUncut = 1e-14, kLeastCut = 1e-3;
constexpr double kLeastMass = 1e-300;

/// The vector of value(lane).
template <class Value>
[[gnu::always_inline]] inline Batch each_lane(Value value) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return Batch(value(Lane)...);
  }(std::make_index_sequence<kLanes>());
}

/// Written so that NaN gives `low`.
Batch clamped(Batch x, Batch low, Batch high) { return min(select(x > low, x, low), high); }

Batch dot(const Batch* a, const Batch* b, std::size_t size) {
  Batch total(0.0);
  for (std::size_t k = 0; k < size; ++k) total += a[k] * b[k];
  return total;
}

/// A lower triangle, packed by rows.
struct Triangle {
  Batch* entries;
  std::size_t size;

  Batch* operator[](std::size_t row) const { return entries + row * (row + 1) / 2; }

  /// Into its Cholesky factor. A pivot below `least` is raised to it, and its coordinate taken to
  /// be independent of the later ones.
  void factorise(double least) const {
    for (std::size_t i = 0; i < size; ++i) {
      if (i > 64) checkpoint();
      Batch* row = (*this)[i];
      for (std::size_t j = 0; j < i; ++j) {
        const Batch *other = (*this)[j], rest = row[j] - dot(row, other, j);
        row[j] = select(other[j] > __builtin_sqrt(least), rest / other[j], Batch(0.0));
      }
      row[i] = xsimd::sqrt(max(row[i] - dot(row, row, i), Batch(least)));
    }
  }

  void solve(Batch* x) const {
    for (std::size_t i = 0; i < size; ++i) x[i] = (x[i] - dot((*this)[i], x, i)) / (*this)[i][i];
  }

  void solve_transposed(Batch* x) const {
    for (std::size_t i = size; i-- > 0;) {
      x[i] /= (*this)[i][i];
      for (std::size_t j = 0; j < i; ++j) x[j] -= (*this)[i][j] * x[i];
    }
  }
};

/// The columns of one of KernelChain::tables, at a share of the way down it.
class Entry {
 public:
  Entry(const double* table, double cells, Batch share) : table_(table) {
    const Batch place = clamped(share * cells, 0.0, cells - 1e-9), cell = xsimd::floor(place);
    const Batch row = 4.0 * cell + 0x1p52;  // whose low bits are then the integer
    (xsimd::bitwise_cast<std::uint64_t>(row) & 0xffffffff).store_unaligned(rows_);
    fraction_ = place - cell;
  }

  [[gnu::always_inline]] Batch operator[](int column) const {
    const double* from = table_ + column;
    const Batch before = each_lane([&](std::size_t lane) { return from[rows_[lane]]; });
    const Batch after = each_lane([&](std::size_t lane) { return (from + 4)[rows_[lane]]; });
    return before + fraction_ * (after - before);
  }

 private:
  const double* table_;
  std::uint64_t rows_[kLanes];
  Batch fraction_;
};

/// Cuts the kernel about one point in each lane.
class Cutter {
 public:
  Cutter(const KernelChain& chain, const Cuts& cuts)
      : chain_(chain), cuts_(cuts), count_(cuts.count), nodes_(cuts.rule.nodes) {
    auto* room = reinterpret_cast<Batch*>(cuts.room);
    const auto take = [&](std::size_t size) { return (room += size) - size; };
    factor_ = {take(count_ * (count_ + 1) / 2), count_};
    covariance_ = {take(count_ * (count_ + 1) / 2), count_};
    for (Batch** each : {&later_, &means_, &raw_means_}) *each = take(count_);
    for (Batch** each : {&weights_, &radii_, &lows_, &highs_}) *each = take(nodes_);
    values_ = take(count_ * nodes_);
  }

  /// Lanes past the last point repeat it.
  void cut(std::size_t first) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      points_[lane] = first + lane < cuts_.size ? first + lane : cuts_.size - 1;
    }
    start();
    Batch mass(1.0);
    for (std::size_t j = 0; j < count_; ++j) {
      if (count_ * nodes_ > 10'000) checkpoint();
      find_ranges(j);
      mass = draw(j);
    }
    find_moments(mass);
    covariance_.factorise(kLeastCut);
    covariance_.solve(means_);
    const Batch log_mass = xsimd::log(mass), offset = dot(means_, means_, count_);
    covariance_.solve_transposed(means_);
    factor_.solve_transposed(means_);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      double* to = cuts_.to + ends(lane, 0).point;
      to[0] = log_mass.get(lane);
      if (!(mass.get(lane) > kLeastMass)) continue;
      to[cuts_.stride] = offset.get(lane);
      for (std::size_t j = 0; j < count_; ++j) {
        to[(ends(lane, j).axis + 2) * cuts_.stride] = means_[j].get(lane);
      }
    }
  }

 private:
  void start() {
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        factor_[i][j] = each_lane([&](std::size_t lane) {
          return chain_.correlation[ends(lane, i).axis * chain_.axes + ends(lane, j).axis];
        });
      }
    }
    factor_.factorise(kLeastUncut);
    for (std::size_t i = 0; i < count_; ++i) later_[i] = dot(factor_[i], factor_[i], i + 1);
    for (std::size_t n = 0; n < nodes_; ++n) {
      weights_[n] = cuts_.rule.rows[n];
      radii_[n] = cuts_.rule.rows[nodes_ + n];
    }
    for (std::size_t k = 0; k < count_ * nodes_; ++k) values_[k] = 0.0;
  }

  /// The range of coordinate j. It leaves out what would put a closely correlated axis beyond its
  /// bounds, where the integrand would otherwise have a step.
  void find_ranges(std::size_t j) {
    for (std::size_t i = j; i < count_; ++i) {
      const Batch slope = factor_[i][j], scale = 1.0 / slope, *shifts = values(i);
      later_[i] = i > j ? max(later_[i] - slope * slope, Batch(0.0)) : Batch(0.0);
      const auto binding = slope * slope > later_[i];
      if (i > j && xsimd::none(binding)) continue;
      const Batch play = xsimd::sqrt(later_[i]) * xsimd::abs(scale);
      const Batch below = each_lane([&](std::size_t lane) { return ends(lane, i).below; });
      const Batch above = each_lane([&](std::size_t lane) { return ends(lane, i).above; });
      const Batch first = select(slope > 0.0, below, above),
                  last = select(slope > 0.0, above, below);
      for (std::size_t n = 0; n < nodes_; ++n) {
        const Batch low = (first - shifts[n]) * scale - play * radii_[n];
        const Batch high = (last - shifts[n]) * scale + play * radii_[n];
        lows_[n] = i > j ? select(binding, max(lows_[n], low), lows_[n]) : low;
        highs_[n] = i > j ? select(binding, min(highs_[n], high), highs_[n]) : high;
      }
    }
  }

  /// Sets coordinate j at each node, and returns the mass left. Its mean and variance within its
  /// range are known, so the rule's errors in those are noted, to be taken off the moments.
  Batch draw(std::size_t j) {
    const std::size_t level = j < chain_.levels ? j : chain_.levels - 1;
    const double *table = chain_.tables + 4 * level * (chain_.cells + 1), cells = chain_.cells;
    const double* probabilities = cuts_.rule.rows + (j + 2) * nodes_;
    Batch *own = values(j), *errors = lows_, total(0.0), first_error(0.0), second_error(0.0);
    for (std::size_t n = 0; n < nodes_; ++n) {
      const Batch radius = radii_[n], inverse = 1.0 / radius, scale = weights_[n] * radius;
      const Batch low = clamped(lows_[n] * inverse, -1.0, 1.0);
      const Batch high = clamped(highs_[n] * inverse, low, 1.0);
      const Entry from(table, cells, 0.5 * low + 0.5), to(table, cells, 0.5 * high + 0.5);
      const Batch before = from[0], mass = to[0] - before, moment = to[1] - from[1];
      Batch share = j + 1 < count_ ? quantile(table, before + mass * probabilities[n])
                                   : moment / max(mass, Batch(kLeastMass));
      share = clamped(share, low, high);
      weights_[n] *= mass;
      total += weights_[n];
      own[n] = radius * share;
      errors[n] = scale * (mass * share - moment);
      first_error += errors[n];
      second_error += scale * radius * (mass * share * share - (to[2] - from[2]));
      if (chain_.shrinks) radii_[n] *= xsimd::sqrt(max(1.0 - share * share, Batch(1e-30)));
    }
    total = max(total, Batch(kLeastMass));
    means_[j] = -first_error / total;
    for (std::size_t i = 0; i < j; ++i) covariance_[j][i] = -dot(errors, values(i), nodes_) / total;
    covariance_[j][j] = -second_error / total;
    for (std::size_t i = j + 1; i < count_; ++i) {
      Batch *shifts = values(i), slope = factor_[i][j];
      for (std::size_t n = 0; n < nodes_; ++n) shifts[n] += slope * own[n];
    }
    return total;
  }

  Batch quantile(const double* table, Batch p) const {
    const Batch depth = xsimd::sqrt(0.5 * xsimd::abs(min(p, 1.0 - p)));
    return Entry(table, chain_.cells, select(p < 0.5, depth, 1.0 - depth))[3];
  }

  /// With the errors taken off, these are exact for independent coordinates, even from one node.
  void find_moments(Batch mass) {
    Batch *terms = lows_, scale = 1.0 / mass;
    for (std::size_t i = 0; i < count_; ++i) {
      if (count_ > 64) checkpoint();
      Batch sum(0.0);
      for (std::size_t n = 0; n < nodes_; ++n) {
        terms[n] = weights_[n] * scale * values(i)[n];
        sum += terms[n];
      }
      raw_means_[i] = sum;
      means_[i] += sum;
      for (std::size_t j = 0; j <= i; ++j) {
        covariance_[i][j] +=
            dot(terms, values(j), nodes_) - means_[i] * (j < i ? raw_means_[j] : means_[i]);
      }
    }
  }

  const Ends& ends(std::size_t lane, std::size_t j) const {
    return cuts_.ends[points_[lane] * count_ + j];
  }
  /// At each node: the coordinate once drawn, and until then what earlier ones add on its axis.
  Batch* values(std::size_t coordinate) const { return values_ + coordinate * nodes_; }

  const KernelChain& chain_;
  const Cuts& cuts_;
  std::size_t count_, nodes_, points_[kLanes];
  Triangle factor_, covariance_;
  /// For each coordinate; `later_` is the variance that those not yet drawn add on its axis.
  Batch *later_, *means_, *raw_means_;
  /// For each node.
  Batch *weights_, *radii_, *lows_, *highs_, *values_;
};

}  // namespace

template <>
void cut_points<kIsa>(const KernelChain& chain, const Cuts& cuts) {
  Cutter cutter(chain, cuts);
  for (std::size_t first = 0; first < cuts.size; first += kLanes) cutter.cut(first);
}

}  // namespace evidens::multivariate
