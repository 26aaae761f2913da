#include "multivariate/smoothing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "multivariate/pieces.hpp"

namespace evidens::multivariate {
namespace {

std::size_t product(std::span<const std::size_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies());
}

void convolve_axis(const double* from, std::span<const std::size_t> shape, std::size_t axis,
                   std::span<const double> taps, double* to) {
  const std::size_t outer = product(shape.first(axis)), inner = product(shape.subspan(axis + 1));
  const std::size_t length = shape[axis], extra = taps.size() - 1, grown = length + extra;
  const int threads = threads_for(0.08 * outer * inner * length * taps.size());
  const auto filter = EVIDENS_DISPATCH(filter_line);
  if (inner == 1) {
    return parallel_ranges(outer, threads, [&](std::size_t begin, std::size_t end, int) {
      std::vector<double> padded(grown + extra);
      for (std::size_t line = begin; line < end; ++line) {
        std::copy_n(from + line * length, length, padded.data() + extra);
        filter(padded.data(), 1, taps.data(), taps.size(), grown, to + line * grown);
      }
    });
  }
  // Strips are narrow enough for the lines under the taps to stay in the first-level cache.
  constexpr std::size_t kStrip = 64;
  const std::size_t strips = std::max<std::size_t>(inner / kStrip, 1);
  parallel_for(outer * strips, threads, [&](std::size_t task, int) {
    const std::size_t slab = task / strips, strip = task % strips, start = strip * kStrip;
    const std::size_t width = strip + 1 == strips ? inner - start : kStrip;
    for (std::size_t i = 0; i < grown; ++i) {
      const std::size_t first = i > extra ? i - extra : 0, last = std::min(i, length - 1);
      filter(from + (slab * length + first) * inner + start, inner, &taps[first + extra - i],
             last - first + 1, width, to + (slab * grown + i) * inner + start);
    }
  });
}

/// One thread's share of `smooth_onto_grid`.
class GridReader {
 public:
  GridReader(const Lattice& lattice, std::span<const double> taps,
             const std::vector<std::span<const double>>& axes)
      : lattice_(lattice),
        along_(lattice),
        taps_(taps),
        axes_(axes),
        last_(lattice.dimensions - 1),
        margin_(taps.size() / 2),
        padded_taps_(taps.size() + 2 * (lattice.order - 1)),
        weights_(taps.size() + lattice.order - 1),
        plane_(last_ == 2 ? lattice.shape[1] * lattice.shape[2] : 0),
        line_(lattice.shape[last_] + 4 * margin_),
        smooth_lines_(kLines * (lattice.shape[last_] + 2 * margin_)) {
    std::ranges::copy(taps, padded_taps_.begin() + (lattice.order - 1));
    along_.dimensions = 1;
    along_.shape[0] = smooth_lines_.size() / kLines;
    along_.origin[0] = lattice.origin[last_];
    along_.transform[0][0] = lattice.transform[last_][last_];
  }

  /// Writes the part of the grid whose first coordinates are axes[0][begin, end).
  void read(const double* nodes, std::size_t begin, std::size_t end, double* to) {
    to_ = to + begin * axes_[1].size() * (last_ == 2 ? axes_[2].size() : 1);
    double* line = line_.data() + 2 * margin_;
    for (const double x : axes_[0].subspan(begin, end - begin)) {
      centred_[0] = x - lattice_.origin[0];
      const bool reached = sum_away(0, nodes, last_ == 2 ? plane_.data() : line);
      if (last_ == 1) add_line(reached);
      for (std::size_t k = 0; last_ == 2 && k < axes_[1].size(); ++k) {
        centred_[1] = axes_[1][k] - lattice_.origin[1];
        add_line(reached && sum_away(1, plane_.data(), line));
      }
    }
    write_lines();
  }

 private:
  /// On the convolved lattice's `axis`, from the first `known` coordinates.
  double place(std::size_t axis, std::size_t known) const {
    double sum = lattice_.offset[axis] + margin_;
    for (std::size_t k = 0; k < known; ++k) sum += lattice_.transform[axis][k] * centred_[k];
    return sum;
  }

  /// Adds up the slices of `from` along its first axis; false if none is within reach.
  bool sum_away(std::size_t axis, const double* from, double* to) {
    const std::size_t order = lattice_.order, size = lattice_.shape[axis], extra = 2 * margin_;
    const double at = place(axis, axis + 1);
    if (!(at >= 0 && at < size + extra - order + 1)) return false;
    const auto cell = static_cast<std::size_t>(at);
    double reversed[kMaxOrder] = {};
    for (std::size_t k = order; k-- > 0;) {
      for (std::size_t j = 0; j < order; ++j) {
        reversed[j] = reversed[j] * (cell + 0.5 - at) + lattice_.terms[k][j];
      }
    }
    filter_(padded_taps_.data(), 1, reversed, order, weights_.size(), weights_.data());
    const std::size_t first = std::max(cell, extra) - extra, end = std::min(cell + order, size);
    const std::size_t width = product(std::span(lattice_.shape + axis + 1, last_ - axis));
    filter_(from + first * width, width, &weights_[first + extra - cell], end - first, width, to);
    return true;
  }

  /// Lines wait to be read together while their points fall alike, as under an upright kernel.
  void add_line(bool reached) {
    const double offset = place(last_, last_);
    if (waiting_ == kLines || offset != along_.offset[0]) write_lines();
    along_.offset[0] = offset;
    const std::size_t size = along_.shape[0];
    filter_(line_.data(), 1, taps_.data(), reached ? taps_.size() : 0, size,
            &smooth_lines_[size * waiting_++]);
  }

  void write_lines() {
    if (waiting_ == 0) return;
    if (last_ == 2) checkpoint();
    const Column points = Column::of(axes_[last_].data(), axes_[last_].size());
    gather_range(along_, smooth_lines_.data(), &points, 0, points.size, to_, waiting_);
    to_ += points.size * std::exchange(waiting_, 0);
  }

  static constexpr std::size_t kLines = 16;

  const Lattice& lattice_;
  /// The lattice of each of `smooth_lines_`.
  Lattice along_;
  std::span<const double> taps_;
  const std::vector<std::span<const double>>& axes_;
  std::size_t last_, margin_, waiting_ = 0;
  double* to_ = nullptr;
  double centred_[kMaxLatticeAxes] = {};
  std::vector<double> padded_taps_, weights_, plane_, line_, smooth_lines_;
  decltype(&filter_line<Isa::baseline>) filter_ = EVIDENS_DISPATCH(filter_line);
};

}  // namespace

void convolve(const double* nodes, std::vector<std::size_t> shape, std::span<const double> taps,
              double* to) {
  std::unique_ptr<double[]> held;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t grown = shape[axis] + taps.size() - 1;
    std::unique_ptr<double[]> next(axis ? new double[product(shape) / shape[axis] * grown]
                                        : nullptr);
    convolve_axis(held ? held.get() : nodes, shape, axis, taps, axis ? next.get() : to);
    shape[axis] = grown;
    held = std::move(next);
  }
}

void smooth_onto_grid(const Lattice& lattice, const double* nodes, std::span<const double> taps,
                      const std::vector<std::span<const double>>& axes, double* to) {
  const std::size_t d = lattice.dimensions;
  const double lines = d == 3 ? axes[1].size() : 1;
  const double sums = product(std::span(lattice.shape + 1, d - 1)) + lines * lattice.shape[d - 1];
  const double cost = 0.1 * taps.size() * sums + 2 * lines * axes[d - 1].size();
  in_pieces(axes[0].size(), cost, [&](std::size_t begin, std::size_t end) {
    GridReader(lattice, taps, axes).read(nodes, begin, end, to);
  });
}

}  // namespace evidens::multivariate
