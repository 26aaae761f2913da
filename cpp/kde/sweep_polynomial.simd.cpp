#include "kde/sources.hpp"
#include "support/interrupt.hpp"

namespace evidens::kde {
namespace {

/// Adds one piece's share of the sums by sliding a window of power sums along the sources.
/// The window is summed afresh about a new origin whenever the point has drifted by a fraction of
/// its width, so rounding does not grow with the data's range, and each source is touched O(1)
/// times.
template <std::size_t kTerms>
void sweep_piece(const SweepTask& task, std::size_t piece) {
  const Shape& shape = task.shape;
  const Sources& sources = task.sources;
  const double half_width = (shape.breaks[piece + 1] - shape.breaks[piece]) / 2;
  const double middle = shape.breaks[piece] + half_width;
  // High powers amplify rounding faster as the origin leaves the window's middle.
  const double drift = half_width * (kTerms <= 4 ? 1 : kTerms <= 8 ? 0.5 : 0.125);
  const double enters = shape.threshold(piece, task.bandwidth);
  const double leaves = shape.threshold(piece + 1, task.bandwidth);

  Powers<kTerms> coefficients{};
  std::copy_n(shape.coefficients(piece, Shape::middle), shape.terms, coefficients.begin());
  double error_per_weight = 0;
  for (std::size_t k = kTerms; k-- > 0;) {
    error_per_weight =
        error_per_weight * (half_width + 2 * drift) + 1e-14 * std::abs(coefficients[k]);
  }

  Frame frame{0, 1 / task.bandwidth, middle - drift};
  Powers<kTerms> window{};
  std::size_t begin = 0, end = 0;
  double heaviest = 0;
  for (std::size_t j = 0; j < task.points.size(); ++j) {
    if (j % 65536 == 65535) checkpoint();
    const double point = task.points[j];
    const std::size_t new_begin = advance_while(
        sources.positions, begin, [&](auto position) { return point - position >= leaves; });
    const std::size_t new_end =
        advance_while(sources.positions, std::max(end, new_begin),
                      [&](auto position) { return point - position >= enters; });
    double moved = (point - frame.origin) * frame.per_unit;
    if (new_begin >= end || !(moved <= 2 * drift)) {
      frame.origin = point;
      moved = heaviest = 0;
      window.fill(0);
      begin = end = new_begin;
    }
    add_sources(sources, end, new_end, frame, 1, window);
    heaviest = std::max(heaviest, window[0]);
    add_sources(sources, begin, new_begin, frame, -1, window);
    begin = new_begin;
    end = new_end;

    // v - middle = (moved - drift) - t
    Powers<kTerms> about_point = window;
    shift_powers(about_point, drift - moved);
    double sum = 0;
    for (std::size_t k = 0; k < kTerms; ++k) {
      sum += (k % 2 ? -coefficients[k] : coefficients[k]) * about_point[k];
    }
    task.sums[j] += sum;
    if (task.errors) task.errors[j] += error_per_weight * heaviest;
  }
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
