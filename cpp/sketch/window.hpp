#pragma once

#include <cstddef>
#include <vector>

#include "support/column.hpp"

namespace evidens::sketch {

/// Even cells from `origin` on. Each has its sums of w t^k for k < 4, where t is the offset from
/// its middle, in widths. The row past the last cell is scratch space.
struct Window {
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

constexpr std::size_t kFillBlock = 1024;

/// Adds `count` <= kFillBlock observations to the window. Writes the indices of those that fall
/// outside it to `missed`, and returns how many they are. `weights` may be null.
template <Isa>
std::size_t fill_block(const double* values, const double* weights, std::size_t count,
                       const Window& window, std::size_t* missed);

}  // namespace evidens::sketch
