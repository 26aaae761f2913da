#pragma once

#include <cmath>
#include <span>

#include "kde/cells.hpp"
#include "kde/shape.hpp"

namespace evidens::kde {

/// What a sweep sums over, in increasing order: single observations, or cells of power sums.
struct Sources {
  /// An observation's value, or a value inside the cell.
  std::span<const double> positions;
  /// Observations only; null for unit weights. They may be negative.
  const double* weights = nullptr;
  /// Cells only: their power sums, in units of the scaled bandwidth, and their anchors.
  const PowerSums* cells = nullptr;
  const double* anchors = nullptr;
};

/// One thread's share of a sweep.
struct SweepTask {
  const Sources& sources;
  const Shape& shape;
  double bandwidth;
  std::span<const double> points;
  double* sums;
  /// Null, or where to put a bound on each sum's error (for positive weights).
  double* errors;
};

/// sums[j] = sum_i w_i S((points[j] - x_i) / bandwidth), for increasing points. Only a Gaussian
/// shape may have a step. O(n + m) whatever the bandwidth, threaded; the error is below 1e-11 of
/// the largest sum.
void kernel_sums(const SweepTask& task);

template <Isa>
void sweep_polynomial(const SweepTask& task);
template <Isa>
void sweep_gaussian(const SweepTask& task);

}  // namespace evidens::kde
