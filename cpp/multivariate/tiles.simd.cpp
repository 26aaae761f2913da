#include "multivariate/tiles.hpp"

#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

constexpr int kOrder = 6, kSide = kTileSide + kOrder - 1, kLine = kTileDepth + kOrder - 1;
using Floats = xsimd::make_sized_batch_t<float, (kLanes > 2 ? 8 : 4)>;
constexpr int kStep = Floats::size;

/// Adds at most kLatticeBlock spots to the sums of the tile whose first node is `corner`.
void add_spots(const float (&terms)[kOrder][kLine], const int* corner, const Spot* spots,
               std::size_t count, float* sums) {
  // The weights of each axis end in two zeros, so those of the last can be read from a shift.
  alignas(32) float weights[kLatticeBlock][3 * kLine];
  int cells[kLatticeBlock][3];
  for (std::size_t i = 0; i < count; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      const int cell = static_cast<int>(spots[i].place[axis]);
      const Floats t(static_cast<float>(spots[i].place[axis] - (cell + 0.5)));
      cells[i][axis] = cell - corner[axis];
      for (int j = 0; j < kLine; j += kStep) {
        Floats value = Floats::load_aligned(terms[kOrder - 1] + j);
        for (int k = kOrder - 1; k-- > 0;) value = value * t + Floats::load_aligned(terms[k] + j);
        value.store_aligned(weights[i] + axis * kLine + j);
      }
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    const auto [x, y, z] = cells[i];
    float* const first = sums + std::ptrdiff_t{(x * kSide + y) * kLine};
    for (int j = 0; j < kLine; j += kStep) {
      Floats lines[kOrder], along = Floats::load_unaligned(weights[i] + 2 * kLine - z + j);
      along *= static_cast<float>(spots[i].load);
      for (int b = 0; b < kOrder; ++b) lines[b] = along * weights[i][kLine + b];
      for (int a = 0; a < kOrder; ++a) {
        const Floats outer(weights[i][a]);
        for (int b = 0; b < kOrder; ++b) {
          float* sum = first + ((a * kSide + b) * kLine + j);
          (Floats::load_aligned(sum) + outer * lines[b]).store_aligned(sum);
        }
      }
    }
  }
}

}  // namespace

template <>
void spread_tile<kIsa>(const Lattice& lattice, const Spot* spots, std::size_t count,
                       double* nodes) {
  alignas(32) float terms[kOrder][kLine], sums[kSide * kSide * kLine] = {};
  for (int k = 0; k < kOrder; ++k) {
    for (int j = 0; j < kLine; ++j) terms[k][j] = static_cast<float>(lattice.terms[k][j]);
  }
  int corner[3], shape[3];
  for (int axis = 0; axis < 3; ++axis) {
    const int cells = axis < 2 ? kTileSide : kTileDepth;
    shape[axis] = static_cast<int>(lattice.shape[axis]);
    corner[axis] = static_cast<int>(spots->place[axis]) / cells * cells;
  }
  if (corner[2] + kLine > shape[2]) corner[2] = shape[2] - kLine;
  for (std::size_t i = 0; i < count; i += kLatticeBlock) {
    add_spots(terms, corner, spots + i, count - i < kLatticeBlock ? count - i : kLatticeBlock,
              sums);
  }
  for (int x = corner[0]; x < corner[0] + kSide && x < shape[0]; ++x) {
    for (int y = corner[1]; y < corner[1] + kSide && y < shape[1]; ++y) {
      double* line = nodes + (x * shape[1] + y) * shape[2] + corner[2];
      const float* sum = sums + ((x - corner[0]) * kSide + y - corner[1]) * kLine;
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
      for (int z = 0; z < kLine; ++z) line[z] += sum[z];
    }
  }
}

}  // namespace evidens::multivariate
