#include "sampling/stretches.hpp"

#include <algorithm>
#include <cmath>

#include "support/threads.hpp"

namespace evidens::sampling {

void stretch_sums(Values draws, std::size_t chains, std::size_t pieces, Values centre, Values scale,
                  std::span<double> sums) {
  const std::size_t columns = centre.size(), count = draws.size() / columns / chains;
  const std::size_t length = count / pieces, rows_per_checkpoint = 1 + (1 << 20) / columns;
  parallel_for(chains * pieces, threads_for(0.5 * draws.size()), [&](std::size_t stretch, int) {
    const double* row = &draws[(stretch / pieces * count + stretch % pieces * length) * columns];
    Aligned totals(padded(3 * columns));
    double* __restrict plain = totals.data();
    double* __restrict absolute = plain + columns;
    double* __restrict squared = absolute + columns;
    for (std::size_t done = 0; done < length; checkpoint()) {
      const std::size_t end = std::min(length, done + rows_per_checkpoint);
      for (; done < end; ++done, row += columns) {
        for (std::size_t i = 0; i < columns; ++i) {
          const double x = (row[i] - centre[i]) * scale[i];
          plain[i] += x;
          absolute[i] += std::abs(x);
          squared[i] += x * x;
        }
      }
    }
    std::copy_n(totals.data(), 3 * columns, &sums[stretch * 3 * columns]);
  });
}

}  // namespace evidens::sampling
