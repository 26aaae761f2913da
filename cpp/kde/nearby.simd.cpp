#include "kde/nearby.hpp"

#include <algorithm>
#include <cstdint>

#include "support/simd.hpp"

namespace evidens::kde {

template <>
void add_nearby<kIsa>(const Observations& data, const CoarseGrid& grid, std::size_t begin,
                      std::size_t end, double* sums) {
  constexpr std::size_t kBlock = 128, kMostPairs = kBlock * CoarseGrid::kSpan;
  const double* points = grid.points.data();
  const double per_step = 1 / grid.step, per_unit = 1 / grid.bandwidth;
  const double reach = (CoarseGrid::kReach + 0.2) * grid.bandwidth * per_step;
  const auto span =
      std::min({static_cast<std::size_t>(2 * reach) + 1, CoarseGrid::kSpan, grid.points.size()});
  const auto last_first = static_cast<double>(grid.points.size() - span);
  double value_buffer[kBlock], weight_buffer[kBlock];
  for (; begin < end; begin += kBlock) {
    const std::size_t count = std::min(kBlock, end - begin);
    const double* values = data.values.read(begin, count, value_buffer);
    const double* weights = data.weights ? data.weights.read(begin, count, weight_buffer) : nullptr;
    // The pairs within reach are listed without branches, so that their exponentials vectorise.
    double terms[kMostPairs + kLanes];
    std::uint32_t targets[kMostPairs], sources[kMostPairs];
    std::size_t pairs = 0;
    for (std::uint32_t i = 0; i < count; ++i) {
      const double position = (values[i] - points[0]) * per_step + (1 - reach);
      const auto first = static_cast<std::uint32_t>(std::min(last_first, std::max(0.0, position)));
      for (std::uint32_t j = first; j < first + span; ++j) {
        const double u = (points[j] - values[i]) * per_unit;
        terms[pairs] = u;
        targets[pairs] = j;
        sources[pairs] = i;
        pairs += std::abs(u) < CoarseGrid::kReach;
      }
    }
    std::fill_n(terms + pairs, kLanes, 0.0);
    for (std::size_t k = 0; k < pairs; k += kLanes) {
      const Batch u = load(terms + k);
      store(terms + k, xsimd::exp(-0.5 * u * u));
    }
    for (std::size_t k = 0; k < pairs; ++k)
      sums[targets[k]] += weights ? weights[sources[k]] * terms[k] : terms[k];
  }
}

}  // namespace evidens::kde
