#include "multivariate/stamp.hpp"

#include <cmath>
#include <memory>

#include "multivariate/accumulate.hpp"
#include "multivariate/pieces.hpp"

namespace evidens::multivariate {
namespace {

/// An arc costs about as much as this many cells, and takes kArcTerms times their memory.
constexpr double kCellsPerArc = 20;
constexpr std::size_t kMaxArcCells = 1 << 23;

struct Spacing {
  /// The most by which a point is off an even axis, in steps; NaN if there is no such axis.
  double unevenness;
  /// The most points under a kernel.
  double covered;
};

Spacing spacing_of(const Grid& grid, std::size_t k) {
  const double *axis = grid.axes[k], size = grid.shape[k];
  const double step = (axis[grid.shape[k] - 1] - axis[0]) / (size - 1);
  double least = step, off = 0;
  for (std::size_t i = 1; i < grid.shape[k]; ++i) {
    least = std::min(least, axis[i] - axis[i - 1]);
    off = std::max(off, std::abs(axis[i] - axis[0] - step * i));
  }
  return {std::isnormal(step) ? off / step : NAN,
          std::min(size, 1 + 2 * std::abs(grid.reach * grid.factor[k][k] / least))};
}

void add_rows(const Grid& grid, std::span<const Column> columns, const Column& weights, double cost,
              std::span<double> cells) {
  const auto block = static_cast<std::size_t>(std::clamp<double>(1e7 / cost, 1, kStampBlock));
  const std::size_t room = grid.shape[0] + grid.shape[1] + grid.shape[2] + 8 * kLinePadding;
  std::vector<double> scratch(max_threads() * room);
  accumulate(columns[0].size, block, cost, cells,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               EVIDENS_DISPATCH(stamp_block)(grid, columns.data(), weights, begin, count, target,
                                             &scratch[part * room]);
             });
}

/// Runs along each line with the sum of the arcs that have started and not ended.
void sum_arcs(const Grid& grid, const double* changes, std::span<double> cells) {
  const std::size_t last = grid.dimensions - 1, stride = grid.shape[last] + kLinePadding;
  const double *axis = grid.axes[last], scale = 1 / grid.factor[last][last];
  in_pieces(cells.size() / stride, 2.0 * stride, [&](std::size_t begin, std::size_t end) {
    for (std::size_t line = begin; line < end; ++line) {
      double sums[kArcTerms] = {};
      for (std::size_t j = 0, at = line * stride; j < grid.shape[last]; ++j, ++at) {
        for (std::size_t k = 0; k < kArcTerms; ++k) sums[k] += changes[kArcTerms * at + k];
        if (sums[3] == 0) sums[0] = sums[1] = sums[2] = 0;  // only rounding is left
        const double t = (axis[j] - axis[0]) * scale;
        cells[at] = std::max(0.0, sums[0] + t * (sums[1] + t * sums[2]));
      }
    }
  });
}

}  // namespace

void stamp(Grid grid, std::span<const Column> columns, const Column& weights,
           std::span<double> cells) {
  double covered = 1;
  Spacing last{};
  for (std::size_t k = 0; k < grid.dimensions; ++k) {
    last = spacing_of(grid, k);
    grid.even[k] = last.unevenness <= 0.01;
    covered *= last.covered;
  }
  grid.by_arcs = grid.profile.form == Profile::Form::power && grid.profile.power == 1 &&
                 last.unevenness < 1e-6 && last.covered > kCellsPerArc &&
                 cells.size() <= kMaxArcCells && columns[0].size * covered > 100.0 * cells.size();
  if (!grid.by_arcs) return add_rows(grid, columns, weights, 10 + covered / 2, cells);
  const std::size_t size = kArcTerms * cells.size();
  const std::unique_ptr<double[]> changes(new double[size]);
  add_rows(grid, columns, weights, 10 + 8 * covered / last.covered, {changes.get(), size});
  sum_arcs(grid, changes.get(), cells);
}

}  // namespace evidens::multivariate
