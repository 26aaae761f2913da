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
  static constexpr std::size_t kRuns = Order / Run::size;

  Footprints(const Lattice& lattice, const Column* columns, std::size_t begin, std::size_t count)
      : line_(lattice.shape[D - 1]), plane_(line_ * lattice.shape[D > 1 ? D - 2 : 0]) {
    for (std::size_t axis = 0; axis < D; ++axis) {
      const double* values = columns[axis].read(begin, count, fractions_[axis]);
      if (values != fractions_[axis])
        __builtin_memcpy(fractions_[axis], values, count * sizeof(double));
      for (std::size_t i = count; i % kLanes; ++i) fractions_[axis][i] = 0;
    }
    locate(lattice, count);
    for (std::size_t axis = 0; axis < D; ++axis) weigh(lattice, axis, count);
  }

  bool inside(std::size_t i) const { return corners_[i] >= 0; }

  /// The weights of point i along the last axis.
  Run last_weights(std::size_t i, std::size_t run) const {
    return Run::load_aligned(weights_[D - 1][i] + run * Run::size);
  }

  /// Calls visit(index of first node, weight) for each line of nodes along the last axis.
  template <class Visit>
  [[gnu::always_inline]] void for_lines(std::size_t i, Visit visit) const {
    const std::size_t corner = corners_[i], line = line_, plane = plane_;
    for (std::size_t a = 0; a < (D == 3 ? Order : 1); ++a) {
      const double outer = D == 3 ? weights_[0][i][a] : 1.0;
      for (std::size_t b = 0; b < (D > 1 ? Order : 1); ++b) {
        visit(corner + a * plane + b * line, D > 1 ? outer * weights_[D > 2][i][b] : 1.0);
      }
    }
  }

 private:
  /// Turns the coordinates into fractions and the first node's index, or -1 if outside.
  void locate(const Lattice& __restrict lattice, std::size_t count) {
    for (std::size_t i = 0; i < count; i += kLanes) {
      Batch centred[D], corner(0.0);
      for (std::size_t k = 0; k < D; ++k) centred[k] = load(fractions_[k] + i) - lattice.origin[k];
      Batch::batch_bool_type inside(true);
      for (std::size_t axis = 0; axis < D; ++axis) {
        Batch place(lattice.offset[axis]);
        for (std::size_t k = 0; k < D; ++k) place += lattice.transform[axis][k] * centred[k];
        const double nodes = static_cast<int>(lattice.shape[axis]), cells = nodes - (Order - 1);
        Batch cell = xsimd::floor(place);
        store(fractions_[axis] + i, place - cell - 0.5);
        if (lattice.wrap) cell -= cells * xsimd::floor(cell * (1 / cells) + 0.5 / cells);
        inside = inside & (cell >= 0.0) & (cell < cells);
        corner = corner * nodes + cell;
      }
      xsimd::select(inside, corner, Batch(-1.0)).store_unaligned(corners_ + i);
    }
  }

  void weigh(const Lattice& lattice, std::size_t axis, std::size_t count) {
    using Wide = RunOf<4>;
    for (std::size_t j = 0; j < Order; j += Wide::size) {
      Wide terms[Order];
      for (std::size_t k = 0; k < Order; ++k) terms[k] = Wide::load_unaligned(lattice.terms[k] + j);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i) {
        Wide value = terms[Order - 1];
        for (std::size_t k = Order - 1; k-- > 0;) value = value * fractions_[axis][i] + terms[k];
        value.store_aligned(weights_[axis][i] + j);
      }
    }
  }

  std::size_t line_, plane_;
  alignas(64) double fractions_[D][kLatticeBlock], weights_[D][kLatticeBlock][(Order + 3) / 4 * 4];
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
    for (std::size_t i = 0, end = count; i < end; ++i) {
      if (!block.inside(i)) {
        strays[outside++] = begin + i;
        continue;
      }
      Run along[Block::kRuns];
      for (std::size_t r = 0; r < Block::kRuns; ++r) along[r] = block.last_weights(i, r);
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
                        std::size_t begin, std::size_t count, double* to, std::size_t copies) {
  with_footprints(lattice, columns, begin, count, [&]<class Block>(const Block& block) {
    using Run = typename Block::Run;
    const auto terms_of = [&](std::size_t i) {
      Run sums[Block::kRuns] = {}, total(0.0);
      if (i >= count || !block.inside(i)) return total;
      block.for_lines(i, [&](std::size_t first, double weight) {
        for (std::size_t r = 0; r < Block::kRuns; ++r) {
          sums[r] += weight * Run::load_unaligned(nodes + first + r * Run::size);
        }
      });
      for (std::size_t r = 0; r < Block::kRuns; ++r) total += sums[r] * block.last_weights(i, r);
      return total;
    };
    for (; copies > 0; --copies, nodes += lattice.shape[0], to += columns->size) {
      alignas(32) double values[kLatticeBlock];
      for (std::size_t i = 0; i < count; i += Run::size) {
        Run terms[Run::size];
        for (std::size_t lane = 0; lane < Run::size; ++lane) terms[lane] = terms_of(i + lane);
        xsimd::max(xsimd::haddp(terms), Run(0.0)).store_aligned(values + i);
      }
      __builtin_memcpy(to, values, count * sizeof(double));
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
