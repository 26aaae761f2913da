#include "kde/nearby.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/threads.hpp"

namespace evidens::kde {

bool nearby_sums(const Observations& data, const Shape& shape, double bandwidth,
                 std::span<const double> points, double* sums) {
  const std::size_t count = points.size();
  if (shape.terms != 1 || count < 2) return false;
  const CoarseGrid grid{points, (points.back() - points.front()) / static_cast<double>(count - 1),
                        bandwidth * shape.scale};
  const double reach = (CoarseGrid::kReach + 0.25) * grid.bandwidth;
  const double span = 2 * reach / grid.step;
  if (!(span > 0 && span < CoarseGrid::kSpan && grid.step < 1e300)) return false;
  // A term costs about a thirtieth of what the cells in one bandwidth do.
  const double range = std::min(data.high, points.back()) - std::max(data.low, points.front());
  if (span > 4 && span * static_cast<double>(data.values.size) > 30 * (range / grid.bandwidth)) {
    return false;
  }
  for (std::size_t j = 0; j < count; ++j) {
    const double even = points.front() + static_cast<double>(j) * grid.step;
    const double rounding = 1e-15 * std::max(-points.front(), points.back());
    if (!(std::abs(even - points[j]) + rounding < 0.1 * grid.bandwidth)) return false;
  }

  // Partial sums are merged in rounds, so rounding does not build up over millions of ties.
  const std::size_t size = data.values.size;
  const int threads = threads_for(2.0 * size);
  const std::size_t round = std::max<std::size_t>(1 << 18, count);
  std::vector<std::vector<double>> totals(threads, std::vector<double>(count));
  parallel_ranges(size, threads, [&](std::size_t begin, std::size_t end, int part) {
    for (std::vector<double> terms(count); begin < end; begin += round) {
      checkpoint();
      EVIDENS_DISPATCH(add_nearby)(data, grid, begin, std::min(begin + round, end), terms.data());
      for (std::size_t j = 0; j < count; ++j) totals[part][j] += std::exchange(terms[j], 0);
    }
  });
  for (const std::vector<double>& total : totals) {
    for (std::size_t j = 0; j < count; ++j) sums[j] += kNormalPeak * shape.table[0] * total[j];
  }
  return true;
}

}  // namespace evidens::kde
