#include "bandwidth/select.hpp"

#include "bandwidth/pairs.hpp"
#include "bandwidth/selectors.hpp"
#include "bandwidth/spread.hpp"
#include "bandwidth/ties.hpp"

namespace evidens::bandwidth {
namespace {

/// Up to this many rows, sorting is as fast as binning.
constexpr std::size_t kMostSortedRows = 1000;
/// Past this many rows, cells give the share of repeats to a few percent.
constexpr std::size_t kMostSortedTiedRows = 16384;
/// Cross-validation on cells looks at no bandwidth narrower than this many of them.
constexpr double kLeastScannedCells = 4;

/// The kernel's bandwidth over the Gaussian's, when each is optimal for a normal density. For a
/// kernel of order 2 the ratio is the same for every density and size.
double from_gaussian(const Kernel& kernel, double size) {
  const auto optimal = [&](const Kernel& each) {
    return each.canonical_scale *
           std::pow(size * normal_roughness(each.order, 1), -1.0 / (2 * each.order + 1));
  };
  return optimal(kernel) / optimal(gaussian_kernel());
}

Selection rule_of_thumb(const Sample& sample, const Settings& settings) {
  const double size = sample.effective_size, factor = settings.method == Rule::scott ? 1.06 : 0.9;
  const double h = factor * robust_deviation(sample, 1.34) * std::pow(size, -0.2);
  return {h * from_gaussian(settings.kernel, size) / safe_scale(sample), settings.method};
}

bool cross_validates(Rule method) { return method == Rule::lscv || method == Rule::likelihood; }

bool ignores_fine_detail(Rule method) { return method == Rule::automatic || method == Rule::isj; }

Selection run(const Sample& sample, Rule method, const Problem& problem) {
  if (method == Rule::lscv) return least_squares(problem);
  if (method == Rule::likelihood) return likelihood(problem);
  if (method == Rule::sj) {
    const double unit = problem.summary.unit * safe_scale(sample);
    return sheather_jones(problem, std::fmin(robust_deviation(sample, 1.349) / unit, 1e15));
  }
  if (method == Rule::isj) {
    if (auto found = improved_sheather_jones(problem)) return *found;
  }
  return automatic(problem);
}

/// The factor on h for a stated effective size that the selector could not build in.
double size_factor(const Sample& sample, const Settings& settings, const Summary& summary) {
  double ratio = 1;
  if (sample.effective_size > sample.kish_size && settings.minimum == 0) {
    ratio = std::min(std::max(summary.size(), sample.kish_size) / sample.effective_size, 1.0);
  } else if (settings.method == Rule::likelihood && summary.nodes.blocks.empty()) {
    ratio = std::max(summary.size() / sample.effective_size, 1.0);
  }
  return std::pow(ratio, 1.0 / (2 * settings.kernel.order + 1));
}

void change_units(Selection& selection, double unit, double factor) {
  selection.bandwidth = selection.bandwidth * factor * unit;
  for (double& h : selection.curve.bandwidths) h = h * factor * unit;
  for (double& score : selection.curve.scores) {
    if (selection.rule == Rule::likelihood) score += std::log(unit);
    if (selection.rule == Rule::lscv || selection.rule == Rule::automatic) score /= unit;
  }
}

/// Every criterion dips where the comb of rounded values begins to show. So the search starts clear
/// of that, and goes lower only while its answer lies at the lower limit.
Selection run_from(double clear, const Sample& sample, Rule method, Problem problem) {
  const double lowest = problem.limits.low;
  for (double low = std::min(clear, problem.limits.high);; low /= 1.26) {
    problem.limits.low = low < 1.01 * lowest ? lowest : low;
    Selection selection = run(sample, method, problem);
    if (problem.limits.low == lowest || selection.bandwidth > 1.001 * low) return selection;
  }
}

/// Empty if the answer lies at a finer scale than the summary's cells show.
std::optional<Selection> select_from(Summary summary, const Sample& sample,
                                     const Settings& settings) {
  const Rule method = settings.method;
  if (!(summary.size() > 1.0005)) return Selection{.failure = Failure::one_weight};
  // Blocks are of no use if one of them holds nearly all the weight.
  if (std::ranges::any_of(summary.nodes.blocks,
                          [](auto& masses) { return sum_of(masses) > 0.9; })) {
    summary.nodes.blocks.clear();
  }
  align_to_lattice(summary);
  const double widening = from_gaussian(settings.kernel, 10);
  const double minimum = settings.minimum / widening / summary.unit;
  Ties ties;
  if (method != Rule::sj) {
    ties = explain_ties(summary, minimum);
    summary.tied = !ties.only_copies;
  } else if (summary.tied) {
    ties.floor = rounding_step(summary.nodes);
  }
  // A compact kernel's criterion on rounded values is mostly ripple, so they get the Gaussian's.
  const bool direct = cross_validates(method) && !summary.tied;
  const double scale = direct ? widening : 1;
  const bool coarse = ignores_fine_detail(method);
  const double finest = (coarse ? kLeastCells : kLeastScannedCells) * summary.resolution;
  const double low = std::max({ties.floor * scale, minimum * scale, finest, 1e-30});
  const Problem problem{summary,
                        direct ? settings.kernel : gaussian_kernel(),
                        sample.effective_size,
                        {low, std::max(low, summary.domain.span() / 2 * scale)}};
  Selection selection = run_from(ties.clear * scale, sample, method, problem);
  if (low == finest && selection.bandwidth < (coarse ? 1.001 : 4) * finest) return std::nullopt;
  const bool at_floor = selection.bandwidth <= 1.001 * low;
  const double size = std::min(sample.effective_size, summary.size());
  const double conversion = direct ? 1 : at_floor ? widening : from_gaussian(settings.kernel, size);
  change_units(selection, summary.unit, conversion * size_factor(sample, settings, summary));
  const double floor = ties.floor * widening * summary.unit;
  if (floor > 0 && selection.bandwidth <= 1.001 * floor) {
    selection.bandwidth = floor, selection.rule = Rule::rounding;
  }
  return selection;
}

/// Tries ever finer cells. Empty if the rows should be sorted instead.
std::optional<Selection> select_from_cells(const Sample& sample, const Settings& settings) {
  const Rule method = settings.method;
  if (sample.values.size <= (cross_validates(method) ? kMostExactRows : kMostSortedRows)) return {};
  // Cells tell only roughly how many rows are copies, and not which. The likelihood must know
  // which, since it rests on lone values in the tails.
  const bool needs_copies = method == Rule::likelihood ||
                            (method != Rule::sj && sample.values.size <= kMostSortedTiedRows);
  const bool tied = probe_for_ties(sample);
  if (needs_copies && tied) return {};
  const bool coarse = ignores_fine_detail(method);
  // The likelihood is the most sensitive to pooling, and the least slowed by more cells.
  for (double refinement = method == Rule::likelihood ? 4 : 1;; refinement *= coarse ? 4 : 8) {
    auto summary =
        bin_sample(sample, settings.domain, refinement, coarse ? Tails::leave_out : Tails::keep);
    if (!summary) return {};
    summary->tied |= tied;
    if (auto selection = select_from(std::move(*summary), sample, settings)) return selection;
  }
}

}  // namespace

Selection select(const Sample& sample, const Settings& settings) {
  if (!(sample.low < sample.high)) return {.failure = Failure::no_spread};
  if (!(sample.observations() > 1.001)) return {.failure = Failure::one_weight};
  std::optional<Selection> selection;
  if (settings.method == Rule::silverman || settings.method == Rule::scott) {
    selection = rule_of_thumb(sample, settings);
  } else {
    selection = select_from_cells(sample, settings);
  }
  if (!selection) selection = select_from(sort_sample(sample, settings.domain), sample, settings);
  if (settings.minimum > 0 && selection->bandwidth <= 1.001 * settings.minimum) {
    selection->bandwidth = settings.minimum, selection->rule = Rule::minimum;
  }
  selection->bandwidth = std::clamp(selection->bandwidth, std::numeric_limits<double>::denorm_min(),
                                    std::numeric_limits<double>::max());
  return *selection;
}

}  // namespace evidens::bandwidth
