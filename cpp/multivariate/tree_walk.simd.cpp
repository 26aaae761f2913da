#include "multivariate/tree_walk.hpp"

#include <cstdint>
#include <limits>

#include "multivariate/kernels.hpp"
#include "support/interrupt.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// floor(log2(x)) for positive x.
inline Batch exponent_of(Batch x) {
  const Bits biased = xsimd::bitwise_cast<std::uint64_t>(x) >> 52;
  return xsimd::bitwise_cast<double>(biased | Bits(0x4330000000000000)) - (0x1p52 + 1023);
}

/// One walk of Width vectors of points. D is the dimension, or 0 if known only at run time.
template <std::size_t Width, std::size_t D>
class Walk {
 public:
  Walk(const TreeView& tree, const Walkers& walkers) : tree_(tree), walkers_(walkers) {
    for (std::size_t v = 0; v < Width; ++v) {
      sum_[v] = moment_[v] = Batch(0.0);
      shift_[v] = Batch(-1e308);
      reach_[v] = Batch(gaussian() ? -walkers.log_floor / kDecay : 1.0);
    }
  }

  void run(double* to, double* offsets) {
    visit(0, gap_to(0));
    for (std::size_t v = 0; v < Width; ++v) {
      store(to + v * kLanes, sum_[v]);
      store(offsets + v * kLanes, xsimd::select(sum_[v] > 0.0, moment_[v] / sum_[v], Batch(0.0)));
    }
    for (std::size_t i = 0; i < walkers_.count; ++i) {
      const double shift = gaussian() ? shift_[i / kLanes].get(i % kLanes) : 0.0;
      const bool positive = to[i] > 0 && shift > -0.1 * kFarthest * kFarthest;
      to[i] = positive ? __builtin_log(to[i]) + kLog2 * shift : -kInfinity;
    }
  }

 private:
  struct Squares {
    Batch of[Width];
  };

  std::size_t dimensions() const { return D ? D : tree_.dimensions; }
  bool gaussian() const { return tree_.profile.form == Profile::Form::gaussian; }
  const double* box(std::size_t node) const { return tree_.geometry + 3 * dimensions() * node; }

  static Batch coordinate(const double* table, std::size_t axis, std::size_t v) {
    return load(table + axis * kMaxWalkers + v * kLanes);
  }

  /// The sum over axes of offset(axis, the points' whitened coordinates)^2.
  template <class Offset>
  Squares squares(Offset offset) const {
    Squares total;
    for (Batch& part : total.of) part = Batch(0.0);
    for (std::size_t axis = 0; axis < dimensions(); ++axis) {
      for (std::size_t v = 0; v < Width; ++v) {
        const Batch u = offset(axis, coordinate(walkers_.whitened, axis, v));
        total.of[v] = xsimd::fma(u, u, total.of[v]);
      }
    }
    return total;
  }

  Squares gap_to(std::size_t node) const {
    const double *low = box(node), *high = low + dimensions();
    return squares([=](std::size_t axis, Batch x) {
      return xsimd::max(xsimd::max(low[axis] - x, x - high[axis]), Batch(0.0));
    });
  }

  void visit(std::size_t index, const Squares& gap) {
    auto wanted = gap.of[0] <= reach_[0];
    for (std::size_t v = 1; v < Width; ++v) wanted = wanted | (gap.of[v] <= reach_[v]);
    if (xsimd::none(wanted) || add_whole(index, gap)) return;
    const Node& node = tree_.nodes[index];
    if (node.right == 0) return add_leaf(node);
    const Squares left = gap_to(index + 1), right = gap_to(node.right);
    // Taking the nearer child first shortens the Gaussian's reach soonest.
    if (gaussian() && xsimd::reduce_add(right.of[0] - left.of[0]) < 0) {
      visit(node.right, right);
      visit(index + 1, left);
    } else {
      visit(index + 1, left);
      visit(node.right, right);
    }
  }

  /// Sums a constant or quadratic kernel from the node's moments, if no support's edge is near.
  bool add_whole(std::size_t index, const Squares& gap) {
    const Node& node = tree_.nodes[index];
    const Profile& profile = tree_.profile;
    const bool quadratic = profile.form == Profile::Form::power && profile.power <= 1;
    if (!quadratic || node.magnitude > 2048 || walkers_.raw_direction) return false;
    const double *low = box(index), *high = low + dimensions(), *mean = high + dimensions();
    const Squares span = squares(
        [=](std::size_t axis, Batch x) { return xsimd::max(x - low[axis], high[axis] - x); });
    for (std::size_t v = 0; v < Width; ++v) {
      if (xsimd::any((span.of[v] > 0.999) & (gap.of[v] <= 1.0))) return false;
    }
    for (std::size_t i = 0; walkers_.skip && i < Width * kLanes; ++i) {
      if (walkers_.skip[i] - node.begin < node.end - node.begin) return false;
    }
    const Squares centre = squares([=](std::size_t axis, Batch x) { return x - mean[axis]; });
    for (std::size_t v = 0; v < Width; ++v) {
      const Batch part =
          profile.power ? node.weight * (1.0 - centre.of[v]) - node.scatter : Batch(node.weight);
      sum_[v] += xsimd::select(gap.of[v] <= 1.0, part, Batch(0.0));
    }
    return true;
  }

  void add_leaf(const Node& leaf) {
    const std::size_t count = leaf.end - leaf.begin;
    if ((work_ += count * dimensions()) > 1'000'000) {
      work_ = 0;
      checkpoint();
    }
    const double* rows = tree_.rows + leaf.begin * dimensions();
    if (leaf.raw) {
      measure_raw(rows, count);
    } else {
      measure(rows, count);
    }
    for (std::size_t i = 0; walkers_.skip && i < Width * kLanes; ++i) {
      const std::size_t row = walkers_.skip[i] - leaf.begin;
      if (row < count) pairs_[row][i] = kInfinity;
    }
    const double* weights = tree_.weights + leaf.begin;
    if (gaussian()) {
      add_gaussian(weights, count);
    } else {
      with_kernel(tree_.profile, [&](auto kernel) { add_terms(weights, count, kernel); });
    }
    if (walkers_.raw_direction) add_moment(rows, count, leaf.raw);
  }

  /// From the weighted kernel values, which `pairs_` holds by now.
  void add_moment(const double* rows, std::size_t count, bool raw) {
    const double* direction = raw ? walkers_.raw_direction : walkers_.whitened_direction;
    for (std::size_t axis = 0, d = dimensions(); axis < d; ++axis) {
      for (std::size_t v = 0; v < Width; ++v) {
        const Batch x = coordinate(raw ? walkers_.raw : walkers_.whitened, axis, v);
        const Batch along = coordinate(direction, axis, v);
        if (xsimd::all(along == 0.0)) continue;
        Batch total[kTileRows] = {};
        for (std::size_t row = 0; row < count; row += kTileRows) {
          for (std::size_t r = 0; r < kTileRows; ++r) {
            const Batch term = load(pairs_[row + r] + v * kLanes);
            const Batch part = term * (rows[(row + r) * d + axis] - x);
            // A raw row may be far enough away to outweigh the floor under its term.
            total[r] += raw ? xsimd::select(term > 1e-290, part, Batch(0.0)) : part;
          }
        }
        for (const Batch& part : total) moment_[v] += along * part;
      }
    }
  }

  /// Fills `pairs_` with squared distances from whitened rows.
  void measure(const double* rows, std::size_t count) {
    const std::size_t d = dimensions();
    const double* points = walkers_.whitened;
    for (std::size_t row = 0; row < count; row += kTileRows) {
      Batch total[kTileRows][Width];
      for (std::size_t r = 0; r < kTileRows; ++r) {
        for (std::size_t v = 0; v < Width; ++v) {
          const Batch u = coordinate(points, 0, v) - rows[(row + r) * d];
          total[r][v] = u * u;
        }
      }
      for (std::size_t axis = 1; axis < d; ++axis) {
        for (std::size_t r = 0; r < kTileRows; ++r) {
          for (std::size_t v = 0; v < Width; ++v) {
            const Batch u = coordinate(points, axis, v) - rows[(row + r) * d + axis];
            total[r][v] = xsimd::fma(u, u, total[r][v]);
          }
        }
      }
      for (std::size_t r = 0; r < kTileRows; ++r) {
        for (std::size_t v = 0; v < Width; ++v) store(pairs_[row + r] + v * kLanes, total[r][v]);
      }
    }
  }

  /// The same from rows in the data's units: subtracts first, so no digits are lost.
  void measure_raw(const double* rows, std::size_t count) {
    const std::size_t d = dimensions();
    double* solved = walkers_.scratch;
    for (std::size_t row = 0; row < count; ++row) {
      for (std::size_t v = 0; v < Width; ++v) {
        Batch total(0.0);
        for (std::size_t axis = 0; axis < d; ++axis) {
          const double* factor = tree_.factor + axis * d;
          Batch u = coordinate(walkers_.raw, axis, v) - rows[row * d + axis];
          for (std::size_t k = 0; k < axis && !tree_.diagonal; ++k) {
            u -= factor[k] * load(solved + k * kLanes);
          }
          u /= factor[axis];
          store(solved + axis * kLanes, u);
          total = xsimd::fma(u, u, total);
        }
        // Overflow on the way can leave NaN.
        store(pairs_[row] + v * kLanes, xsimd::select(total < kInfinity, total, Batch(kInfinity)));
      }
    }
  }

  /// Log-sum-exp: the sum so far is sum_ 2^shift_, where shift_ is the largest exponent seen.
  void add_gaussian(const double* log_weights, std::size_t count) {
    for (std::size_t v = 0; v < Width; ++v) {
      Batch tops[kTileRows];
      for (Batch& top : tops) top = shift_[v];
      for (std::size_t row = 0; row < count; row += kTileRows) {
        for (std::size_t r = 0; r < kTileRows; ++r) {
          double* pair = pairs_[row + r] + v * kLanes;
          const Batch exponent =
              xsimd::fma(load(pair), Batch(-kDecay), Batch(log_weights[row + r]));
          store(pair, exponent);
          tops[r] = xsimd::max(tops[r], exponent);
        }
      }
      Batch top = tops[0];
      for (const Batch& other : tops) top = xsimd::max(top, other);
      Batch rescale[] = {shift_[v] - top};
      raise_two(rescale);
      sum_[v] = sum_[v] * rescale[0] + sum_of_powers(v, count, top);
      moment_[v] *= rescale[0];
      shift_[v] = top;
      const Batch negligible = top + exponent_of(sum_[v]) + walkers_.log_tolerance;
      reach_[v] = xsimd::min(reach_[v], negligible * (-1 / kDecay));
    }
  }

  Batch sum_of_powers(std::size_t v, std::size_t count, Batch top) {
    Batch total(0.0);
    for (std::size_t row = 0; row < count; row += kTileRows) {
      Batch terms[kTileRows];
      for (std::size_t r = 0; r < kTileRows; ++r)
        terms[r] = load(pairs_[row + r] + v * kLanes) - top;
      raise_two(terms);
      for (std::size_t r = 0; r < kTileRows; ++r) store(pairs_[row + r] + v * kLanes, terms[r]);
      for (std::size_t r = 1; r < kTileRows; ++r) terms[0] += terms[r];
      total += terms[0];
    }
    return total;
  }

  template <class Kernel>
  void add_terms(const double* weights, std::size_t count, Kernel kernel) {
    Batch total[kTileRows][Width] = {};
    for (std::size_t row = 0; row < count; row += kTileRows) {
      for (std::size_t r = 0; r < kTileRows; ++r) {
        for (std::size_t v = 0; v < Width; ++v) {
          double* pair = pairs_[row + r] + v * kLanes;
          const Batch term = weights[row + r] * kernel(load(pair));
          store(pair, term);
          total[r][v] += term;
        }
      }
    }
    for (std::size_t r = 0; r < kTileRows; ++r) {
      for (std::size_t v = 0; v < Width; ++v) sum_[v] += total[r][v];
    }
  }

  const TreeView& tree_;
  const Walkers& walkers_;
  /// Rows beyond the squared distance `reach_` do not matter.
  Batch sum_[Width], moment_[Width], shift_[Width], reach_[Width];
  alignas(64) double pairs_[kMaxLeafRows][Width * kLanes];
  std::size_t work_ = 0;
};

}  // namespace

template <>
std::size_t walker_count<kIsa>() {
  static_assert(2 * kLanes <= kMaxWalkers);
  return 2 * kLanes;
}

template <>
void walk<kIsa>(const TreeView& tree, const Walkers& walkers, double* to, double* offsets) {
  if (walkers.count <= kLanes) return Walk<1, 0>(tree, walkers).run(to, offsets);
  if (tree.dimensions == 2) return Walk<2, 2>(tree, walkers).run(to, offsets);
  Walk<2, 0>(tree, walkers).run(to, offsets);
}

}  // namespace evidens::multivariate
