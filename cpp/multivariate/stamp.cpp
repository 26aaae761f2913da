#include "multivariate/stamp.hpp"

#include <cmath>

#include "multivariate/accumulate.hpp"

namespace evidens::multivariate {

void stamp(const Grid& grid, std::span<const Column> columns, const Column& weights,
           std::span<double> cells) {
  double covered = 1;
  for (std::size_t axis = 0; axis < grid.dimensions; ++axis) {
    const double step = grid.axes[axis][1] - grid.axes[axis][0];
    covered *= std::min<double>(grid.shape[axis],
                                1 + 2 * std::abs(grid.reach * grid.factor[axis][axis] / step));
  }
  const double cost = 10 + covered / 4;
  const auto block = static_cast<std::size_t>(std::clamp<double>(1e7 / cost, 1, kStampBlock));
  const std::size_t line = grid.shape[grid.dimensions - 1] + 2 * kLinePadding;
  std::vector<double> scratch(max_threads() * line);
  accumulate(columns[0].size, block, cost, cells,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               EVIDENS_DISPATCH(stamp_block)(grid, columns.data(), weights, begin, count, target,
                                             &scratch[part * line]);
             });
}

}  // namespace evidens::multivariate
