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
  if (!(2 * reach < CoarseGrid::kSpan * grid.step && grid.step < 1e300)) return false;
  for (std::size_t j = 0; j < count; ++j) {
    const double even = points.front() + static_cast<double>(j) * grid.step;
    const double rounding = 1e-15 * std::max(-points.front(), points.back());
    if (!(std::abs(even - points[j]) + rounding < 0.1 * grid.bandwidth)) return false;
  }

  // Partial sums are merged in rounds, so rounding does not build up over millions of ties.
  const std::size_t size = data.values.size;
  const int threads = threads_for(2.0 * size);
  const std::size_t round = threads * std::max<std::size_t>(1 << 18, count);
  std::vector<std::vector<double>> parts(threads, std::vector<double>(count));
  for (std::size_t start = 0; start < size; start += round) {
    parallel_ranges(
        std::min(round, size - start), threads, [&](std::size_t begin, std::size_t end, int part) {
          EVIDENS_DISPATCH(add_nearby)(data, grid, start + begin, start + end, parts[part].data());
        });
    for (std::vector<double>& part : parts) {
      for (std::size_t j = 0; j < count; ++j)
        sums[j] += kNormalPeak * shape.table[0] * std::exchange(part[j], 0);
    }
  }
  return true;
}

}  // namespace evidens::kde
