#include "multivariate/lattice.hpp"

#include <cstdint>

#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

/// The widest vector that divides a line of `Order` nodes.
template <std::size_t Order>
using RunOf = xsimd::make_sized_batch_t<double, Order % 4 == 0 && kLanes >= 4 ? 4 : 2>;

/// Where a block of points falls on a lattice, and the nodes that each touches.
template <std::size_t D, std::size_t Order>
class Footprints {
 public:
  using Run = RunOf<Order>;
  static constexpr std::size_t kRuns = Order / Run::size, kPadded = (Order + 3) / 4 * 4;

  Footprints(const Lattice& lattice, const Column* columns, std::size_t begin, std::size_t count)
      : line_(lattice.shape[D - 1]), plane_(line_ * lattice.shape[D > 1 ? D - 2 : 0]) {
    for (std::size_t axis = 0; axis < D; ++axis) {
      const double* values = columns[axis].read(begin, count, fractions_[axis]);
      if (values != fractions_[axis])
        __builtin_memcpy(fractions_[axis], values, count * sizeof(double));
      for (std::size_t i = count; i % kLanes; ++i) fractions_[axis][i] = 0;
    }
    locate(lattice, count);
    for (std::size_t k = 0; k < Order; ++k)
      __builtin_memcpy(terms_[k], lattice.terms[k], sizeof terms_[k]);
  }

  bool inside(std::size_t i) const { return corners_[i] >= 0; }

  struct Point {
    std::size_t corner;
    alignas(32) double weights[D][kPadded];

    Run last_weights(std::size_t run) const {
      return Run::load_aligned(weights[D - 1] + run * Run::size);
    }
  };

  /// For an i that is inside.
  [[gnu::always_inline]] void weigh(std::size_t i, Point& point) const {
    using Wide = RunOf<kPadded>;
    point.corner = corners_[i];
    for (std::size_t axis = 0; axis < D; ++axis) {
      for (std::size_t j = 0; j < Order; j += Wide::size) {
        Wide value = Wide::load_aligned(terms_[Order - 1] + j);
        for (std::size_t k = Order - 1; k-- > 0;) {
          value = value * fractions_[axis][i] + Wide::load_aligned(terms_[k] + j);
        }
        value.store_aligned(point.weights[axis] + j);
      }
    }
  }

  /// Calls visit(index of first node, weight) for each line of nodes along the last axis.
  template <class Visit>
  [[gnu::always_inline]] void for_lines(const Point& point, Visit visit) const {
    const std::size_t line = line_, plane = plane_;
    for (std::size_t a = 0; a < (D == 3 ? Order : 1); ++a) {
      const double outer = D == 3 ? point.weights[0][a] : 1.0;
      for (std::size_t b = 0; b < (D > 1 ? Order : 1); ++b) {
        visit(point.corner + a * plane + b * line, D > 1 ? outer * point.weights[D > 2][b] : 1.0);
      }
    }
  }

 private:
  /// Turns the coordinates into fractions and the first node's index, or -1 if outside.
  void locate(const Lattice& __restrict lattice, std::size_t count) {
    double cells[D], inverses[D];
    for (std::size_t axis = 0; axis < D; ++axis) {
      cells[axis] = static_cast<int>(lattice.shape[axis] - Order + 1);
      inverses[axis] = 1 / cells[axis];
    }
    for (std::size_t i = 0; i < count; i += kLanes) {
      Batch centred[D], corner(0.0);
      for (std::size_t k = 0; k < D; ++k) centred[k] = load(fractions_[k] + i) - lattice.origin[k];
      Batch::batch_bool_type inside(true);
      for (std::size_t axis = 0; axis < D; ++axis) {
        Batch place(lattice.offset[axis]);
        for (std::size_t k = 0; k < D; ++k) place += lattice.transform[axis][k] * centred[k];
        Batch cell = xsimd::floor(place);
        store(fractions_[axis] + i, place - cell - 0.5);
        if (lattice.wrap) cell -= cells[axis] * xsimd::floor((cell + 0.5) * inverses[axis]);
        inside = inside & (cell >= 0.0) & (cell < cells[axis]);
        corner = corner * (cells[axis] + (Order - 1)) + cell;
      }
      xsimd::select(inside, corner, Batch(-1.0)).store_unaligned(corners_ + i);
    }
  }

  std::size_t line_, plane_;
  alignas(64) double fractions_[D][kLatticeBlock], terms_[Order][kPadded];
  std::int32_t corners_[kLatticeBlock];
};

/// Calls work(the block's footprints), compiled for the lattice's dimension and order.
template <class Work>
void with_footprints(const Lattice& lattice, const Column* columns, std::size_t begin,
                     std::size_t count, Work work) {
  const auto at_order = [&]<std::size_t Order>() {
    if (lattice.dimensions == 1) return work(Footprints<1, Order>(lattice, columns, begin, count));
    if (lattice.dimensions == 2) return work(Footprints<2, Order>(lattice, columns, begin, count));
    work(Footprints<3, Order>(lattice, columns, begin, count));
  };
  if (lattice.order == 4) return at_order.template operator()<4>();
  if (lattice.order == 6) return at_order.template operator()<6>();
  at_order.template operator()<kMaxOrder>();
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
    using Run = typename Block::Run;
    double* const target = nodes;
    const double* const loads = masses;
    for (std::size_t i = 0, end = count; i < end; ++i) {
      if (!block.inside(i)) {
        strays[outside++] = begin + i;
        continue;
      }
      typename Block::Point point;
      block.weigh(i, point);
      Run along[Block::kRuns];
      for (std::size_t r = 0; r < Block::kRuns; ++r)
        along[r] = point.last_weights(r) * (loads ? loads[i] : 1.0);
      block.for_lines(point, [&](std::size_t first, double weight) {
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
                        std::size_t begin, std::size_t count, double* to, std::size_t copies) {
  with_footprints(lattice, columns, begin, count, [&]<class Block>(const Block& block) {
    using Run = typename Block::Run;
    const std::size_t length = lattice.shape[0], size = columns->size;
    for (std::size_t i = 0; i < count; i += Run::size) {
      typename Block::Point points[Run::size];
      for (std::size_t k = 0; k < Run::size; ++k) {
        if (i + k < count && block.inside(i + k)) {
          block.weigh(i + k, points[k]);
        } else {
          points[k] = {};
        }
      }
      for (std::size_t copy = 0; copy < copies; ++copy) {
        Run totals[Run::size] = {};
        for (std::size_t k = 0; k < Run::size; ++k) {
          Run sums[Block::kRuns] = {};
          block.for_lines(points[k], [&](std::size_t first, double weight) {
            for (std::size_t r = 0; r < Block::kRuns; ++r) {
              sums[r] +=
                  weight * Run::load_unaligned(nodes + copy * length + first + r * Run::size);
            }
          });
          for (std::size_t r = 0; r < Block::kRuns; ++r)
            totals[k] += sums[r] * points[k].last_weights(r);
        }
        const Run values = xsimd::max(xsimd::haddp(totals), Run(0.0));
        double* const out = to + copy * size + i;
        if (i + Run::size <= count) values.store_unaligned(out);
        for (std::size_t k = 0; i + Run::size > count && i + k < count; ++k) out[k] = values.get(k);
      }
    }
  });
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
