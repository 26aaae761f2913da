#include "sampling/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::sampling {
namespace {

constexpr std::size_t kPanelVectors = kLine / kLanes;
/// Independent sums that keep two multiply-add units busy.
constexpr std::size_t kSums = 8;
/// Columns taken at a time, so that a panel and the inputs stay in the first-level cache.
constexpr std::size_t kColumnBlock = 128;

struct Tile {
  std::size_t panel, row, begin, end;
};

/// Adds columns [begin, end) of kPanels panels to the outputs of kRows chains, in registers.
template <std::size_t kPanels, std::size_t kRows>
[[gnu::always_inline]] inline void add_tile(const Panels& matrix, const Rows& in, const Rows& out,
                                            Tile tile) {
  constexpr std::size_t kVectors = kPanels * kPanelVectors;
  const std::size_t panel_size = matrix.columns * kLine, first = tile.panel * kLine;
  const double* inputs[kRows];
  double* outputs[kRows];
  Batch sums[kRows][kVectors];
#pragma GCC unroll 8
  for (std::size_t r = 0; r < kRows; ++r) {
    inputs[r] = in[tile.row + r];
    outputs[r] = out[tile.row + r] + first;
    const double* start = tile.begin == 0 ? matrix.shift + first : outputs[r];
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) sums[r][v] = load(start + v * kLanes);
  }
  const double* column = matrix.values + tile.panel * panel_size + tile.begin * kLine;
#pragma GCC unroll 2
  for (std::size_t j = tile.begin; j < tile.end; ++j, column += kLine) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Batch entries =
          load(column + v / kPanelVectors * panel_size + v % kPanelVectors * kLanes);
#pragma GCC unroll 8
      for (std::size_t r = 0; r < kRows; ++r) {
        sums[r][v] = xsimd::fma(entries, Batch(inputs[r][j]), sums[r][v]);
      }
    }
  }
#pragma GCC unroll 8
  for (std::size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) store(outputs[r] + v * kLanes, sums[r][v]);
  }
}

/// One block of columns, for `groups` groups of kRows chains from tile.row on.
template <std::size_t kRows, std::size_t kPanels = kSums / kPanelVectors / kRows>
void add_columns(const Panels& matrix, const Rows& in, const Rows& out, Tile tile,
                 std::size_t groups) {
  for (; tile.panel + kPanels <= matrix.count; tile.panel += kPanels) {
    const std::size_t zeros = matrix.ends[tile.panel + kPanels - 1];
    if (tile.begin > 0 && zeros <= tile.begin) continue;
    Tile part{tile.panel, tile.row, tile.begin, zeros < tile.end ? zeros : tile.end};
    for (std::size_t group = 0; group < groups; ++group, part.row += kRows) {
      add_tile<kPanels, kRows>(matrix, in, out, part);
    }
  }
  if constexpr (kPanels > 1) add_columns<kRows, kPanels / 2>(matrix, in, out, tile, groups);
}

template <std::size_t kRows>
void add_rows(const Panels& matrix, const Rows& in, const Rows& out, Tile tile) {
  const std::size_t groups = (in.count - tile.row) / kRows;
  if (groups > 0) add_columns<kRows>(matrix, in, out, tile, groups);
  tile.row += groups * kRows;
  if constexpr (kRows > 1) {
    if (tile.row < in.count) add_rows<kRows / 2>(matrix, in, out, tile);
  }
}

[[gnu::flatten, gnu::noinline]] void add_blocks(const Panels& matrix, const Rows& in,
                                                const Rows& out) {
  // Up to four chains share each load of the matrix; there is nothing to reuse beyond those.
  const std::size_t block = in.count > 4 ? kColumnBlock : matrix.columns;
  for (std::size_t begin = 0; begin < matrix.columns; begin += block) {
    const std::size_t end = begin + block < matrix.columns ? begin + block : matrix.columns;
    add_rows<(kLanes > 2 ? 4 : 2)>(matrix, in, out, {0, 0, begin, end});
  }
}

}  // namespace

template <>
void multiply<kIsa>(const Panels& matrix, const Rows& in, const Rows& out) {
  if (matrix.count > 1 || in.count != 1) return add_blocks(matrix, in, out);
  // For one panel and one chain, setting up the loops would cost more than the product.
  add_tile<1, 1>(matrix, in, out, {0, 0, 0, matrix.ends[0]});
}

template <>
void rescale<kIsa>(const double* shift, const double* scale, std::size_t size, const Rows& in,
                   const Rows& out) {
  for (std::size_t row = 0; row < in.count; ++row) {
    const double* from = in[row];
    double* to = out[row];
    for (std::size_t i = 0; i < size; i += kLanes) {
      store(to + i, xsimd::fma(load(scale + i), load(from + i), load(shift + i)));
    }
  }
}

template <>
void blend<kIsa>(const Blend* blends, std::size_t count, std::size_t size) {
  static constexpr double kOnesThenZeros[2 * kLine] = {1, 1, 1, 1, 1, 1, 1, 1};
  const std::size_t whole = size / kLanes * kLanes;
  const Batch inside = load(kOnesThenZeros + kLine - (size - whole));
  for (std::size_t row = 0; row < count; ++row) {
    const Blend one = blends[row];
    const auto blend_at = [&](std::size_t i, Batch weight) {
      store(one.to + i,
            xsimd::fma(Batch(one.keep), load(one.from + i), weight * load(one.noise + i)));
    };
    std::size_t i = 0;
    for (; i + kLine <= whole; i += kLine) {
      for (std::size_t v = 0; v < kLine; v += kLanes) blend_at(i + v, one.spread);
    }
    for (; i < whole; i += kLanes) blend_at(i, one.spread);
    if (whole < size) blend_at(whole, one.spread * inside);
  }
}

}  // namespace evidens::sampling
