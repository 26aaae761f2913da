#pragma once

#include <span>

#include "kde/binned_sums.hpp"
#include "support/isa.hpp"

namespace evidens::kde {

/// An even grid so coarse that a Gaussian reaches at most `kSpan` of its points.
struct CoarseGrid {
  static constexpr std::size_t kSpan = 16;
  /// Beyond this many bandwidths the Gaussian is below 1e-12 of its peak.
  static constexpr double kReach = 7.5;

  std::span<const double> points;
  double step, bandwidth;
};

/// Adds each observation's Gaussian terms straight to the points near it. On a coarse grid that
/// beats cells, which would far outnumber the points. Elsewhere it does nothing and is false.
bool nearby_sums(const Observations& data, const Shape& shape, double bandwidth,
                 std::span<const double> points, double* sums);

/// Adds exp(-u^2 / 2) of observations [begin, end) to `sums`.
template <Isa>
void add_nearby(const Observations& data, const CoarseGrid& grid, std::size_t begin,
                std::size_t end, double* sums);

}  // namespace evidens::kde
