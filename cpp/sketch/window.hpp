#pragma once

#include <cstddef>
#include <vector>

#include "support/column.hpp"

namespace evidens::sketch {

/// Even cells from `origin` on. Each has its sums of w t^k for k < 4, where t is the offset from
/// its middle, in widths. Some rows of zeros follow the last cell, as scratch space.
struct Window {
  static constexpr std::size_t kScratchRows = 9;

  double origin, width;
  std::size_t cells;
  double* powers;
};

/// Weighted values. `weights` is empty if they are all 1.
struct Points {
  std::vector<double> values, weights;
};

/// Adds the observations that fall in the window to it, and returns the others in their order.
/// One threaded pass. `weights` may be absent.
Points fill_window(const Column& values, const Column& weights, const Window& window);

/// Rows [begin, end), and room for as many of them as miss the window.
struct FillTask {
  const Column &values, &weights;
  std::size_t begin, end;
  const Window& window;
  double *missed_values, *missed_weights;
};

/// Returns the number that missed.
template <Isa>
std::size_t fill_rows(const FillTask& task);

}  // namespace evidens::sketch
