#include "kde/nearby.hpp"

#include <algorithm>
#include <cstdint>

#include "kde/powers.hpp"

namespace evidens::kde {
namespace {

/// exp(-u^2 / 2) to 1e-14 for u within reach: the 32nd power of a short series, which is much
/// quicker than a general exponential.
Batch bell(Batch u) {
  constexpr auto kSeries = kTaylorFactors<11>;
  const Batch x = u * u * (1.0 / 64);
  Batch term(kSeries.back());
  for (std::size_t k = kSeries.size() - 1; k-- > 0;) term = xsimd::fma(term, x, Batch(kSeries[k]));
  for (int squaring = 0; squaring < 5; ++squaring) term *= term;
  return term;
}

}  // namespace

template <>
void add_nearby<kIsa>(const Observations& data, const CoarseGrid& grid, std::size_t begin,
                      std::size_t end, double* sums) {
  constexpr std::size_t kBlock = 128;
  const double* points = grid.points.data();
  const double per_step = 1 / grid.step, per_unit = 1 / grid.bandwidth;
  const double reach = (CoarseGrid::kReach + 0.2) * grid.bandwidth * per_step;
  const auto span =
      std::min({static_cast<std::size_t>(2 * reach) + 1, CoarseGrid::kSpan, grid.points.size()});
  const double origin = points[0], last_first = static_cast<double>(grid.points.size() - span);
  double value_buffer[kBlock], weight_buffer[kBlock], terms[kBlock + kLanes];
  std::int32_t firsts[kBlock], near[kBlock];
  for (; begin < end; begin += kBlock) {
    const std::size_t count = std::min(kBlock, end - begin);
    const double* values = data.values.read(begin, count, value_buffer);
    const double* weights = data.weights ? data.weights.read(begin, count, weight_buffer) : nullptr;
    for (std::size_t i = 0; i < count; ++i) {
      const double position = (values[i] - origin) * per_step + (1 - reach);
      firsts[i] = static_cast<std::int32_t>(std::min(last_first, std::max(0.0, position)));
    }
    for (std::size_t j = 0; j < span; ++j) {
      // The values within reach are listed without branches, so that their terms vectorise.
      std::size_t found = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const double u = (points[firsts[i] + j] - values[i]) * per_unit;
        terms[found] = u;
        near[found] = static_cast<std::int32_t>(i);
        found += std::abs(u) < CoarseGrid::kReach;
      }
      std::fill_n(terms + found, kLanes, 0.0);
      for (std::size_t k = 0; k < found; k += kLanes) store(terms + k, bell(load(terms + k)));
      for (std::size_t k = 0; k < found; ++k) {
        sums[firsts[near[k]] + j] += weights ? weights[near[k]] * terms[k] : terms[k];
      }
    }
  }
}

}  // namespace evidens::kde
