#include "bandwidth/pairs.hpp"
#include "bandwidth/selectors.hpp"

namespace evidens::bandwidth {
namespace {

/// Binned least-squares cross-validation. Leaving out row i rescales the rest by 1 / (1 - w_i). For
/// weights heavy enough that this differs between rows, the sum with that factor is the derivative
/// of the plain sum as each mass grows in proportion to it.
class BinnedScore {
 public:
  BinnedScore(const Problem& problem, double cells, bool textbook)
      : kernel_(problem.kernel), pairs_(problem.summary, problem.effective_size, precision(cells)) {
    const Summary& summary = problem.summary;
    const Nodes& nodes = summary.nodes;
    double lightest = 1, heaviest = 0;
    for (std::size_t i = 0; textbook && i < nodes.size(); ++i) {
      lightest = std::min(lightest, nodes.weight(i));
      heaviest = std::max(heaviest, nodes.weight(i));
    }
    // Binning blurs each pair's term over about two cells.
    const kde::Shape& shape = kernel_.shape;
    const double blur = 2 / cells, share = shape.gaussian()             ? blur * blur / 4
                                           : shape(shape.breaks.back()) ? 1
                                                                        : blur;
    hidden_ = 3 * share * shape(0) * heaviest * std::min(heaviest / (1 - heaviest), 1.0);
    if (heaviest - lightest < 1e-4) return;
    growth_ = 1e-5 * (1 - heaviest) / heaviest;
    independent_mass_ = 1 - 1 / summary.size();
    grown_ = nodes;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const double factor = 1 + growth_ * nodes.weight(i) / (1 - nodes.weight(i));
      grown_.mass[i] *= factor;
      grown_.own[i] *= factor * factor;
    }
    spectrum_.emplace(grown_, grown_.own, summary.domain, summary.resolution, precision(cells));
  }

  double operator()(double h) {
    const double risk = pairs_.risk(kernel_, h);
    if (!spectrum_) return risk;
    const double mean = pairs_.mean(kernel_.shape, h), sum = mean * independent_mass_;
    return risk + 2 * (mean - sum) - (spectrum_->sum(kernel_.shape, h) - sum) / growth_;
  }

  Pairs& pairs() { return pairs_; }

  /// h times the error that binning can make in the terms of the heaviest rows.
  double hidden() const { return hidden_; }

 private:
  Precision precision(double cells) const {
    const kde::Shape& widest = kernel_.self_convolution;
    if (!widest.gaussian()) return {2 * cells / widest.breaks.back(), widest.breaks.back(), true};
    return {cells, kernel_.order == 2 ? 10.0 : 12.0};
  }

  const Kernel& kernel_;
  Pairs pairs_;
  double hidden_ = 0, growth_ = 0, independent_mass_ = 1;
  Nodes grown_;
  std::optional<Spectrum> spectrum_;
};

}  // namespace

Selection least_squares(const Problem& problem) {
  const Summary& summary = problem.summary;
  const Kernel& kernel = problem.kernel;
  const bool compact = !kernel.shape.gaussian();
  const bool textbook = summary.domain.open() && summary.nodes.blocks.empty() &&
                        problem.effective_size > 0.999999 * summary.size() && !summary.tied;
  const bool few = summary.resolution == 0 && summary.nodes.size() <= kMostExactRows;
  const double peak = kernel.shape(0) * (summary.domain.open() ? 2.5 : 5);
  const double self_pairs = kernel.self_convolution(0) / summary.size();

  // Beyond these ends of the scan, the criterion is provably above its minimum: it is positive
  // where near pairs weigh less than the self-pairs, and everywhere above -2 K(0) / h.
  BinnedScore coarse(problem, compact ? 8 : 4, textbook);
  std::vector<Scan> scans{scan_ladder(
      std::ref(coarse), summary.resolution > 0 ? 0 : 0.1 / summary.peakedness, problem.limits, 8,
      [&](double h, double best_h, double) {
        return peak * coarse.pairs().nearby(h) < self_pairs || (!few && h < best_h / 16);
      },
      [&](double h, double best_h, double best) {
        return -(best + coarse.hidden() / best_h) * h > peak || h > 1e3 * std::max(best_h, 1.0);
      })};
  Selection selection{best_bandwidth(scans), Rule::lscv, scans[0]};
  if (selection.bandwidth < least_chosen(summary)) return selection;

  const double caution = compact ? 2 : 0.5;
  double hidden = coarse.hidden();
  const auto zoom = [&](BinnedScore& score, double step) {
    scans = scan_intervals(std::ref(score), contenders(scans, caution, hidden), step);
    hidden = score.hidden();
  };
  std::optional<BinnedScore> fine(std::in_place, problem, compact ? 48 : 16, textbook);
  zoom(*fine, compact ? 1.0 / 64 : 1.0 / 256);
  if (compact && summary.size() < kSmoothSize)
    zoom(fine.emplace(problem, 192, textbook), 1.0 / 256);
  if (textbook && few) {
    selection.bandwidth = exact_minimum(summary.nodes, kernel, contenders(scans, caution, hidden));
  } else {
    for (const double step : {1e-3, 1e-4}) {
      hidden = 0;
      zoom(*fine, step);
    }
    selection.bandwidth = best_bandwidth(scans);
  }
  return selection;
}

}  // namespace evidens::bandwidth
