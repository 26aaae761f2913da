#include "multivariate/stamp.hpp"

#include <cstdint>

#include "multivariate/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::multivariate {
namespace {

static_assert(kLanes <= kLinePadding);

struct Span {
  std::size_t begin, end;
};

/// Finds a span of an axis with every point that lies within `reach` of a centre.
class Ruler {
 public:
  Ruler() = default;
  Ruler(const double* axis, std::size_t size, bool even, double reach)
      : axis_(axis),
        size_(size),
        even_(even),
        first_(axis[0]),
        scale_(even ? (size - 1) / (axis[size - 1] - axis[0]) : 0),
        reach_(even ? reach * scale_ + 0.02 : reach * 1.0001),
        width_(index(2 * reach_ + 1)) {}

  Span about(double centre) const {
    if (!even_) return {search(centre, -reach_), search(centre, reach_)};
    const double place = (centre - first_) * scale_ + 1;
    // Spans of one length make the loops over them predictable, which pays for a spare point.
    const std::size_t begin = index(place - reach_), end = begin + width_;
    return {begin, index(place + reach_) == begin ? begin : end < size_ ? end : size_};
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
  std::size_t width_;
};

/// Adds rows' kernels to a grid. Distances are formed as the tree forms them from raw rows, so the
/// two agree on which side of a support's edge a point lies.
class Stamper {
 public:
  Stamper(const Grid& grid, double* cells, double* scratch)
      : grid_(grid), last_(grid.dimensions - 1), cells_(cells) {
    for (std::size_t k = 0; k <= last_; ++k) {
      rulers_[k] = {grid.axes[k], grid.shape[k], grid.even[k], grid.reach * grid.factor[k][k]};
      terms_[k] = scratch;
      scratch += grid.shape[k] + kLinePadding;
    }
  }

  /// For a diagonal factor, each axis is measured once. `term` maps an axis's squared distances to
  /// terms, `join` combines those of two axes, and `finish` gives the kernel's values.
  template <class Term, class Join, class Finish>
  void add_upright(const double* row, double weight, Term term, Join join, Finish finish) const {
    Span spans[3] = {};
    for (std::size_t k = 0; k <= last_; ++k) {
      spans[k] = rulers_[k].about(row[k]);
      if (spans[k].begin == spans[k].end) return;
    }
    // Along a long line, a spare vector costs less than having each straddle two. Only a compact
    // kernel adds nothing there, and so gives the same sums wherever the cells lie in memory.
    if (auto& [begin, end] = spans[last_]; grid_.profile.form != Profile::Form::gaussian &&
                                           begin >= kLanes && end - begin > 4 * kLanes) {
      begin -= reinterpret_cast<std::uintptr_t>(cells_ + begin) / sizeof(double) % kLanes;
    }
    for (std::size_t k = 0; k <= last_; ++k) measure(k, spans[k], row[k], 0, term);
    const auto add = [&](std::size_t line, double outer) {
      add_line(line, spans[last_], weight, [=](Batch inner) { return finish(join(inner, outer)); });
    };
    for (std::size_t a = spans[0].begin; a < spans[0].end; ++a) {
      if (last_ == 1) add(a, terms_[0][a]);
      for (std::size_t b = spans[1].begin; last_ == 2 && b < spans[1].end; ++b) {
        add(a * grid_.shape[1] + b, join(terms_[0][a], terms_[1][b]));
      }
    }
  }

  /// `kernel` maps squared distances to values.
  template <class Kernel>
  void add_tilted(const double* row, double weight, Kernel kernel) const {
    const auto& factor = grid_.factor;
    const auto add = [&](std::size_t line, double square, double shift) {
      const Span along = rulers_[last_].about(row[last_] + shift);
      measure(last_, along, row[last_], shift, [](Batch inner) { return inner; });
      add_line(line, along, weight, [=](Batch inner) { return kernel(inner + square); });
    };
    const Span outer = rulers_[0].about(row[0]);
    for (std::size_t a = outer.begin; a < outer.end; ++a) {
      const double u = (grid_.axes[0][a] - row[0]) / factor[0][0], shift = factor[1][0] * u;
      if (last_ == 1) {
        add(a, u * u, shift);
        continue;
      }
      const Span middle = rulers_[1].about(row[1] + shift);
      for (std::size_t b = middle.begin; b < middle.end; ++b) {
        const double v = (grid_.axes[1][b] - row[1] - shift) / factor[1][1];
        add(a * grid_.shape[1] + b, u * u + v * v, factor[2][0] * u + factor[2][1] * v);
      }
    }
  }

 private:
  template <class Term>
  [[gnu::always_inline]] void measure(std::size_t k, Span span, double x, double shift,
                                      Term term) const {
    const double *axis = grid_.axes[k], scale = grid_.factor[k][k];
    double* const terms = terms_[k];
    for (std::size_t j = span.begin; j < span.end; j += kLanes) {
      const Batch u = (load(axis + j) - x - shift) / scale;
      store(terms + j, term(u * u));
    }
  }

  template <class Value>
  [[gnu::always_inline]] void add_line(std::size_t line, Span span, double weight,
                                       Value value) const {
    double* const target = cells_ + line * grid_.line;
    const double* const terms = terms_[last_];
#pragma GCC unroll 2
    for (std::size_t j = span.begin; j < span.end; j += kLanes) {
      store(target + j, load(target + j) + weight * value(load(terms + j)));
    }
  }

  const Grid grid_;
  const std::size_t last_;
  double* const cells_;
  Ruler rulers_[3] = {};
  double* terms_[3] = {};
};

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
  const bool tilted = grid.factor[1][0] != 0 || grid.factor[2][0] != 0 || grid.factor[2][1] != 0;
  with_kernel(grid.profile, [&](auto kernel) {
    const Stamper stamper(grid, cells, scratch);
    const auto same = [](Batch x) { return x; };
    for (std::size_t i = 0; i < count; ++i) {
      const double row[] = {values[0][i], values[1][i], values[2] ? values[2][i] : 0};
      const double weight = masses ? masses[i] : 1.0;
      if (tilted) {
        stamper.add_tilted(row, weight, kernel);
      } else if (grid.profile.form == Profile::Form::gaussian) {
        stamper.add_upright(row, weight, kernel, [](auto a, double b) { return a * b; }, same);
      } else {
        stamper.add_upright(row, weight, same, [](auto a, double b) { return a + b; }, kernel);
      }
    }
  });
}

}  // namespace evidens::multivariate
