#include "kde/gaussian_cells.hpp"

#include "support/threads.hpp"

namespace evidens::kde {

double gaussian_cell_width(const Shape& shape, double unit) {
  // The error follows the eighth derivative, which for He_r phi is about sqrt((r + 8)! / r!) times
  // the shape's peak.
  double growth = 1;
  for (std::size_t r = 1; r < shape.terms; ++r) growth *= 1 + 8 / static_cast<double>(r);
  return EvenCells::usable_width(0.33 * unit * std::pow(growth, -1.0 / 16));
}

void gaussian_cell_sums(const GaussianCellTask& task) {
  const std::size_t first = task.runs.front().begin, count = task.runs.back().end - first;
  const int threads = threads_for(40.0 * task.powers.cells() + 1.5 * count);
  parallel_ranges(count, threads, [&](std::size_t begin, std::size_t end, int) {
    EVIDENS_DISPATCH(spread_and_gather)(task, first + begin, first + end);
  });
}

}  // namespace evidens::kde
