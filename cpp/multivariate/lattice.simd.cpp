#include "multivariate/lattice.hpp"

#include <type_traits>

#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

/// Spline orders are multiples of 4, so a run of nodes is whole vectors of at most 4 lanes.
using Run = std::conditional_t<(kLanes > 4), xsimd::make_sized_batch_t<double, 4>, Batch>;

/// The pieces of the B-spline: node j has weight sum_k terms[k][j] t^k, at the fraction t.
template <std::size_t Order>
struct Spline {
  alignas(64) double terms[Order][Order] = {};

  /// De Boor's recurrence, on polynomials in t.
  constexpr Spline() {
    terms[0][0] = 1;
    for (std::size_t degree = 1; degree < Order; ++degree) {
      for (std::size_t j = degree + 1; j-- > 0;) {
        for (std::size_t k = degree + 1; k-- > 0;) {
          double value = (j + 1.0) * terms[k][j] - (k ? terms[k - 1][j] : 0);
          if (j) value += (degree - j) * terms[k][j - 1] + (k ? terms[k - 1][j - 1] : 0);
          terms[k][j] = value / degree;
        }
      }
    }
  }
};

template <std::size_t Order>
[[gnu::always_inline]] inline void weights_at(double fraction, Run* to) {
  static constexpr Spline<Order> kSpline{};
  for (std::size_t r = 0; r < Order / Run::size; ++r) {
    Run value = Run::load_aligned(kSpline.terms[Order - 1] + r * Run::size);
    for (std::size_t k = Order - 1; k-- > 0;) {
      value = value * fraction + Run::load_aligned(kSpline.terms[k] + r * Run::size);
    }
    to[r] = value;
  }
}

template <std::size_t Order>
[[gnu::always_inline]] inline void store_weights(double fraction, double* to) {
  Run runs[Order / Run::size];
  weights_at<Order>(fraction, runs);
  for (std::size_t r = 0; r < Order / Run::size; ++r) runs[r].store_unaligned(to + r * Run::size);
}

/// Where a block of points falls on a lattice, and the nodes that each touches.
template <std::size_t D, std::size_t Order>
class Footprints {
 public:
  static constexpr std::size_t kRuns = Order / Run::size;

  Footprints(const Lattice& lattice, const Column* columns, std::size_t begin, std::size_t count)
      : line_(lattice.shape[D - 1]), plane_(line_ * lattice.shape[D > 1 ? D - 2 : 0]) {
    for (std::size_t axis = 0; axis < D; ++axis) {
      const double* values = columns[axis].read(begin, count, fractions_[axis]);
      for (std::size_t i = 0; values != fractions_[axis] && i < count; ++i) {
        fractions_[axis][i] = values[i];
      }
      for (std::size_t i = count; i % kLanes; ++i) fractions_[axis][i] = 0;
    }
    const Lattice local = lattice;
    for (std::size_t i = 0; i < count; i += kLanes) locate(local, i);
  }

  bool inside(std::size_t i) const { return corners_[i] >= 0; }

  /// The weights of point i along the last axis.
  void last_weights(std::size_t i, Run* to) const { weights_at<Order>(fractions_[D - 1][i], to); }

  /// Calls visit(index of first node, weight) for each line of nodes along the last axis.
  template <class Visit>
  [[gnu::always_inline]] void for_lines(std::size_t i, Visit visit) const {
    const std::size_t corner = static_cast<std::ptrdiff_t>(corners_[i]);
    if constexpr (D == 1) {
      visit(corner, 1.0);
    } else {
      alignas(64) double leading[D - 1][Order];
      for (std::size_t k = 0; k + 1 < D; ++k) store_weights<Order>(fractions_[k][i], leading[k]);
      for (std::size_t a = 0; a < (D == 3 ? Order : 1); ++a) {
        const double outer = D == 3 ? leading[0][a] : 1.0;
        for (std::size_t b = 0; b < Order; ++b) {
          visit(corner + a * plane_ + b * line_, outer * leading[D - 2][b]);
        }
      }
    }
  }

 private:
  /// Turns a vector of coordinates into fractions and the first node's index, or -1 if outside.
  void locate(const Lattice& lattice, std::size_t i) {
    Batch centred[D], corner(0.0);
    for (std::size_t k = 0; k < D; ++k) centred[k] = load(fractions_[k] + i) - lattice.origin[k];
    Batch::batch_bool_type inside(true);
    for (std::size_t axis = 0; axis < D; ++axis) {
      Batch place(lattice.offset[axis]);
      for (std::size_t k = 0; k < D; ++k) place += lattice.transform[axis][k] * centred[k];
      const double nodes = static_cast<double>(lattice.shape[axis]), cells = nodes - (Order - 1);
      Batch cell = xsimd::floor(place);
      store(fractions_[axis] + i, place - cell);
      if (lattice.wrap) cell -= cells * xsimd::floor(cell / cells);
      inside = inside & (cell >= 0.0) & (cell < cells);
      corner = corner * nodes + cell;
    }
    store(corners_ + i, xsimd::select(inside, corner, Batch(-1.0)));
  }

  std::size_t line_, plane_;
  alignas(64) double fractions_[D][kLatticeBlock];
  alignas(64) double corners_[kLatticeBlock];
};

template <class Work>
void with_order(std::size_t order, Work work) {
  if (order == 4) return work.template operator()<4>();
  if (order == 8) return work.template operator()<8>();
  work.template operator()<kMaxSplineOrder>();
}

/// Calls work(the block's footprints), compiled for the lattice's dimension and order.
template <class Work>
void with_footprints(const Lattice& lattice, const Column* columns, std::size_t begin,
                     std::size_t count, Work work) {
  with_order(lattice.order, [&]<std::size_t Order>() {
    if (lattice.dimensions == 1) return work(Footprints<1, Order>(lattice, columns, begin, count));
    if (lattice.dimensions == 2) return work(Footprints<2, Order>(lattice, columns, begin, count));
    work(Footprints<3, Order>(lattice, columns, begin, count));
  });
}

template <std::size_t Vectors>
void filter_vectors(const double* from, std::size_t stride, const double* taps, std::size_t count,
                    double* to) {
  Batch total[Vectors];
  for (Batch& part : total) part = Batch(0.0);
  for (std::size_t k = 0; k < count; ++k) {
    for (std::size_t v = 0; v < Vectors; ++v) {
      total[v] = xsimd::fma(Batch(taps[k]), load(from + k * stride + v * kLanes), total[v]);
    }
  }
  for (std::size_t v = 0; v < Vectors; ++v) store(to + v * kLanes, total[v]);
}

}  // namespace

template <>
std::size_t spread_block<kIsa>(const Lattice& lattice, const Column* columns, const Column& weights,
                               std::size_t begin, std::size_t count, double* nodes,
                               std::size_t* strays) {
  double buffer[kLatticeBlock];
  const double* masses = weights.data ? weights.read(begin, count, buffer) : nullptr;
  std::size_t outside = 0;
  with_footprints(lattice, columns, begin, count, [&]<class Block>(const Block& block) {
    double* const target = nodes;
    for (std::size_t i = 0, end = count; i < end; ++i) {
      if (!block.inside(i)) {
        strays[outside++] = begin + i;
        continue;
      }
      Run along[Block::kRuns];
      block.last_weights(i, along);
      for (std::size_t r = 0; masses && r < Block::kRuns; ++r) along[r] *= masses[i];
      block.for_lines(i, [&](std::size_t first, double weight) {
        for (std::size_t r = 0; r < Block::kRuns; ++r) {
          double* run = target + first + r * Run::size;
          (Run::load_unaligned(run) + weight * along[r]).store_unaligned(run);
        }
      });
    }
  });
  return outside;
}

template <>
void gather_block<kIsa>(const Lattice& lattice, const double* nodes, const Column* columns,
                        std::size_t begin, std::size_t count, double* to) {
  with_footprints(lattice, columns, begin, count, [&]<class Block>(const Block& block) {
    for (std::size_t i = 0; i < count; ++i) {
      to[i] = 0;
      if (!block.inside(i)) continue;
      Run along[Block::kRuns], sums[Block::kRuns], total(0.0);
      for (Run& sum : sums) sum = Run(0.0);
      block.for_lines(i, [&](std::size_t first, double weight) {
        for (std::size_t r = 0; r < Block::kRuns; ++r) {
          sums[r] += weight * Run::load_unaligned(nodes + first + r * Run::size);
        }
      });
      block.last_weights(i, along);
      for (std::size_t r = 0; r < Block::kRuns; ++r) total += sums[r] * along[r];
      const double value = xsimd::reduce_add(total);
      to[i] = value > 0 ? value : 0;
    }
  });
}

template <>
void spline_weights<kIsa>(std::size_t order, double fraction, double* to) {
  with_order(order, [&]<std::size_t Order>() { store_weights<Order>(fraction, to); });
}

template <>
void filter_line<kIsa>(const double* from, std::size_t stride, const double* taps,
                       std::size_t count, std::size_t width, double* to) {
  // A last piece that would run past the end overlaps the one before instead.
  const auto cover = [&]<std::size_t Vectors>() {
    constexpr std::size_t kPiece = Vectors * kLanes;
    for (std::size_t x = 0; x < width; x += kPiece) {
      const std::size_t start = x + kPiece <= width ? x : width - kPiece;
      filter_vectors<Vectors>(from + start, stride, taps, count, to + start);
    }
  };
  if (width >= 8 * kLanes) return cover.template operator()<8>();
  if (width >= 4 * kLanes) return cover.template operator()<4>();
  if (width >= kLanes) return cover.template operator()<1>();
  for (std::size_t x = 0; x < width; ++x) {
    to[x] = 0;
    for (std::size_t k = 0; k < count; ++k) to[x] += taps[k] * from[k * stride + x];
  }
}

}  // namespace evidens::multivariate
