#include "multivariate/stamp.hpp"

#include "multivariate/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

static_assert(kLanes <= kLinePadding);

struct Span {
  std::size_t begin, end;
};

/// Finds the points of an axis that lie within `reach` of a centre.
class Ruler {
 public:
  Ruler() = default;
  Ruler(const double* axis, std::size_t size, bool even, double reach)
      : axis_(axis),
        size_(size),
        even_(even),
        first_(axis[0]),
        scale_(even ? (size - 1) / (axis[size - 1] - axis[0]) : 0),
        reach_(even ? reach * scale_ + 0.02 : reach * 1.0001) {}

  Span about(double centre) const {
    if (!even_) return {search(centre, -reach_), search(centre, reach_)};
    const double place = (centre - first_) * scale_ + 1;
    return {index(place - reach_), index(place + reach_)};
  }

 private:
  /// Written so that NaN gives 0.
  std::size_t index(double place) const {
    const double size = static_cast<std::ptrdiff_t>(size_);
    place = place > 0 ? place : 0;
    return static_cast<std::ptrdiff_t>(place < size ? place : size);
  }

  /// How many points lie below centre + offset.
  std::size_t search(double centre, double offset) const {
    std::size_t low = 0;
    for (std::size_t left = size_; left > 1; left -= left / 2) {
      low += (axis_[low + left / 2 - 1] - centre < offset) * (left / 2);
    }
    return low + (axis_[low] - centre < offset);
  }

  const double* axis_;
  std::size_t size_;
  bool even_;
  double first_, scale_, reach_;
};

/// `kernel` maps squared distances to values. Distances are formed as the tree forms them from raw
/// rows, so the two agree on which side of a support's edge a point lies.
template <class Kernel>
void stamp_rows(const Grid grid, const double* const* values, const double* weights,
                std::size_t count, double* cells, double* squares, Kernel kernel) {
  const std::size_t last = grid.dimensions - 1, stride = grid.shape[last] + kLinePadding;
  const auto& factor = grid.factor;
  const bool sheared = factor[last][0] != 0 || factor[last][last - 1] != 0;
  Ruler rulers[3] = {};
  for (std::size_t k = 0; k <= last; ++k) {
    rulers[k] = {grid.axes[k], grid.shape[k], grid.even[k], grid.reach * factor[k][k]};
  }

  for (std::size_t row = 0; row < count; ++row) {
    const double weight = weights ? weights[row] : 1.0, x = values[last][row];
    Span along{};
    const auto measure = [&](double shift) {
      along = rulers[last].about(x + shift);
      for (std::size_t j = along.begin; j < along.end; j += kLanes) {
        const Batch u = (load(grid.axes[last] + j) - x - shift) / factor[last][last];
        store(squares + j, u * u);
      }
    };
    const auto add_line = [&](std::size_t line, double square, double shift) {
      if (sheared) measure(shift);
      double* target = cells + line * stride;
      for (std::size_t j = along.begin; j < along.end; j += kLanes) {
        store(target + j, load(target + j) + weight * kernel(load(squares + j) + square));
      }
    };
    const Span outer = rulers[0].about(values[0][row]);
    if (!sheared && outer.begin < outer.end) measure(0);
    for (std::size_t a = outer.begin; a < outer.end; ++a) {
      const double u = (grid.axes[0][a] - values[0][row]) / factor[0][0];
      const double shift = factor[1][0] * u;
      if (last == 1) {
        add_line(a, u * u, shift);
        continue;
      }
      const Span middle = rulers[1].about(values[1][row] + shift);
      for (std::size_t b = middle.begin; b < middle.end; ++b) {
        const double v = (grid.axes[1][b] - values[1][row] - shift) / factor[1][1];
        add_line(a * grid.shape[1] + b, u * u + v * v, factor[2][0] * u + factor[2][1] * v);
      }
    }
  }
}

}  // namespace

template <>
void stamp_block<kIsa>(const Grid& grid, const Column* columns, const Column& weights,
                       std::size_t begin, std::size_t count, double* cells, double* scratch) {
  double buffers[4][kStampBlock];
  const double* values[3] = {};
  for (std::size_t k = 0; k < grid.dimensions; ++k) {
    values[k] = columns[k].read(begin, count, buffers[k]);
  }
  const double* masses = weights.data ? weights.read(begin, count, buffers[3]) : nullptr;
  with_kernel(grid.profile, [&](auto kernel) {
    stamp_rows(grid, values, masses, count, cells, scratch, kernel);
  });
}

}  // namespace evidens::multivariate
