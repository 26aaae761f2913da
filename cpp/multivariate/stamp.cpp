#include "multivariate/stamp.hpp"

#include <cmath>

#include "multivariate/pieces.hpp"

namespace evidens::multivariate {

void stamp(Grid grid, std::span<const Column> columns, const Column& weights,
           std::span<double> cells) {
  double covered = 1;
  for (std::size_t k = 0; k < grid.dimensions; ++k) {
    const double *axis = grid.axes[k], size = grid.shape[k];
    const double step = (axis[grid.shape[k] - 1] - axis[0]) / (size - 1);
    double least = step;
    grid.even[k] = size > 1 && std::isnormal(step);
    for (std::size_t i = 1; i < grid.shape[k]; ++i) {
      least = std::min(least, axis[i] - axis[i - 1]);
      grid.even[k] &= std::abs(axis[i] - axis[0] - step * i) <= 0.01 * step;
    }
    covered *= std::min(size, 1 + 2 * std::abs(grid.reach * grid.factor[k][k] / least));
  }
  const double cost = 30 + covered / 4;
  const auto block = static_cast<std::size_t>(std::clamp<double>(1e7 / cost, 1, kStampBlock));
  const std::size_t room = grid.shape[0] + grid.shape[1] + grid.shape[2] + 8 * kLinePadding;
  std::vector<double> scratch(max_threads() * room);
  accumulate(columns[0].size, block, cost, cells,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               EVIDENS_DISPATCH(stamp_block)(grid, columns.data(), weights, begin, count, target,
                                             &scratch[part * room]);
             });
}

}  // namespace evidens::multivariate
