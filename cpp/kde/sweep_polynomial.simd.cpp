#include <utility>

#include "kde/sources.hpp"
#include "support/interrupt.hpp"

namespace evidens::kde {
namespace {

/// Adds one piece's share of the sums by sliding a window of power sums along the sources.
/// The window is summed afresh about a new origin whenever the point has drifted by a fraction of
/// its width, so rounding does not grow with the data's range, and each source is touched O(1)
/// times. Points go in groups, so that no branch depends on how many sources each one passes.
template <std::size_t kTerms>
class PieceSweep {
 public:
  PieceSweep(const SweepTask& task, std::size_t piece)
      : task_(task),
        enters_(task.shape.threshold(piece, task.bandwidth)),
        leaves_(task.shape.threshold(piece + 1, task.bandwidth)) {
    const Shape& shape = task.shape;
    const double half_width = (shape.breaks[piece + 1] - shape.breaks[piece]) / 2;
    // High powers amplify rounding faster as the origin leaves the window's middle.
    drift_ = half_width * (kTerms <= 4 ? 0.99 : kTerms <= 8 ? 0.5 : 0.125);
    frame_ = {0, 1 / task.bandwidth, shape.breaks[piece] + half_width - drift_};
    for (std::size_t k = shape.terms; k-- > 0;) {
      const double coefficient = shape.coefficients(piece, Shape::middle)[k];
      coefficients_[k] = k % 2 ? -coefficient : coefficient;
      error_per_weight_ =
          error_per_weight_ * (half_width + 2 * drift_) + 1e-14 * std::abs(coefficient);
    }
  }

  void run() {
    const std::span<const double> points = task_.points;
    for (std::size_t first = 0, groups = 0; first < points.size();) {
      if (++groups % 1024 == 0) checkpoint();
      if (first == 0 || !(moved(points[first]) <= 2 * drift_)) restart(points[first]);
      const auto candidates = points.subspan(first, std::min(kGroup, points.size() - first));
      const std::size_t count =
          advance_while(candidates, 1, [&](auto point) { return moved(point) <= 2 * drift_; });
      add_group(first, count);
      first += count;
    }
  }

 private:
  static constexpr std::size_t kGroup = 512 / kTerms;

  template <class Number>
  Number moved(Number point) const {
    return (point - frame_.origin) * frame_.per_unit;
  }

  [[gnu::always_inline]] std::size_t passed(std::size_t from, double point,
                                            double threshold) const {
    return advance_while(task_.sources.positions, from,
                         [=](auto position) { return point - position >= threshold; });
  }

  void restart(double point) {
    frame_.origin = point;
    begin_ = end_ = passed(begin_, point, leaves_);
    entered_ = left_ = {};
  }

  /// Carries `sums` from source `from` on to each of `stops`, and records it there.
  void run_through(std::size_t from, const std::size_t* stops, std::size_t count,
                   Powers<kTerms>& sums, Powers<kTerms>* recorded) const {
    const Sources sources = task_.sources;
    const Frame frame = frame_;
    add_sources(sources, from, stops[0], frame, sums);
    recorded[0] = sums;
    const std::size_t span = stops[count - 1] - stops[0];
    if (span >= 4 * kGroup) {
      for (std::size_t j = 1; j < count; ++j) {
        add_sources(sources, stops[j - 1], stops[j], frame, sums);
        recorded[j] = sums;
      }
      return;
    }
    Powers<kTerms> prefixes[4 * kGroup], running = prefixes[0] = sums;
    for (std::size_t i = 0; i < span; ++i) {
      running += powers_of<kTerms>(sources, stops[0] + i, frame);
      prefixes[i + 1] = running;
    }
    for (std::size_t j = 1; j < count; ++j) recorded[j] = prefixes[stops[j] - stops[0]];
    sums = running;
  }

  void add_group(std::size_t first, std::size_t count) {
    const double* points = &task_.points[first];
    std::size_t begins[kGroup], ends[kGroup], begin = begin_, end = end_;
    // A search waits for the one before it, so the group's two halves are searched side by side.
    const std::size_t half = count / 2;
    begins[half] = passed(begin_, points[half], leaves_);
    ends[half] = passed(end_, points[half], enters_);
    std::size_t later_begin = begins[half], later_end = ends[half];
    for (std::size_t j = 0; j < half; ++j) {
      const std::size_t later = count - half + j;
      begin = passed(begin, points[j], leaves_);
      end = passed(end, points[j], enters_);
      begins[j] = std::min(begin, begins[half]);
      ends[j] = std::min(end, ends[half]);
      begins[later] = later_begin = passed(later_begin, points[later], leaves_);
      ends[later] = later_end = passed(later_end, points[later], enters_);
    }
    if (later_end == begin_) return;
    Powers<kTerms> entered[kGroup], left[kGroup];
    run_through(std::exchange(end_, later_end), ends, count, entered_, entered);
    run_through(std::exchange(begin_, later_begin), begins, count, left_, left);
    for (std::size_t j = 0; j < count; ++j) {
      Powers<kTerms> window;
      for (std::size_t k = 0; k < kTerms; ++k) window[k] = entered[j][k] - left[j][k];
      shift_powers(window, drift_ - moved(points[j]));  // v - middle = (moved - drift) - t
      double sum = 0;
      for (std::size_t k = 0; k < kTerms; ++k) sum += coefficients_[k] * window[k];
      const bool occupied = begins[j] < ends[j];
      task_.sums[first + j] += occupied ? sum : 0;
      if (task_.errors) task_.errors[first + j] += occupied * error_per_weight_ * entered[j][0];
    }
  }

  const SweepTask& task_;
  const double enters_, leaves_;
  double drift_, error_per_weight_ = 0;
  Frame frame_;
  /// Of (-t)^k, about the piece's middle.
  Powers<kTerms> coefficients_{};
  /// The window is sources [begin_, end_): those that have entered since the restart, less those
  /// that have left.
  std::size_t begin_ = 0, end_ = 0;
  Powers<kTerms> entered_{}, left_{};
};

template <std::size_t kTerms>
void sweep_piece(const SweepTask& task, std::size_t piece) {
  PieceSweep<kTerms>(task, piece).run();
}

}  // namespace

template <>
void sweep_polynomial<kIsa>(const SweepTask& task) {
  std::fill_n(task.sums, task.points.size(), 0.0);
  if (task.errors) std::fill_n(task.errors, task.points.size(), 0.0);
  const std::size_t terms = task.shape.terms;
  const auto sweep = terms <= 4    ? sweep_piece<4>
                     : terms <= 8  ? sweep_piece<8>
                     : terms <= 16 ? sweep_piece<16>
                                   : sweep_piece<24>;
  for (std::size_t piece = 0; piece < task.shape.pieces(); ++piece) sweep(task, piece);
}

}  // namespace evidens::kde
