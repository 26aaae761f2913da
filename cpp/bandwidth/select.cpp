#include "bandwidth/select.hpp"

#include "bandwidth/pairs.hpp"
#include "bandwidth/selectors.hpp"
#include "bandwidth/spread.hpp"
#include "bandwidth/ties.hpp"
#include "support/threads.hpp"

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
  const double h = factor * spread_of(sample).robust(1.34) * std::pow(size, -0.2);
  return {h * from_gaussian(settings.kernel, size) / safe_scale(sample), settings.method};
}

bool cross_validates(Rule method) { return method == Rule::lscv || method == Rule::likelihood; }

bool ignores_fine_detail(Rule method) { return method == Rule::automatic || method == Rule::isj; }

Selection run(Rule method, const Problem& problem) {
  if (method == Rule::lscv) return least_squares(problem);
  if (method == Rule::likelihood) return likelihood(problem);
  if (method == Rule::sj) return sheather_jones(problem);
  if (method == Rule::isj) {
    if (auto found = improved_sheather_jones(problem)) return *found;
  }
  return automatic(problem);
}

/// The scale that `sj` starts from. Narrow cells that hold every row spare it a pass. If the
/// quartiles are equal, R has no answer and one value would decide it, so that value is discounted.
double starting_deviation(const Sample& sample, Summary& summary) {
  const auto of_nodes = [&nodes = summary.nodes, &summary] {
    return spread_of({Column::of(nodes.x.data(), nodes.size()),
                      Column::of(nodes.mass.data(), nodes.size()), nodes.x.front(), nodes.x.back(),
                      sum_of(nodes.mass), summary.size(), summary.size(), false, true});
  };
  const bool from_nodes = summary.resolution > 0 && sample.values.size > kMostExactRows &&
                          sum_of(summary.nodes.mass) > 1 - 1e-11;
  const Spread spread = from_nodes ? of_nodes() : spread_of(sample);
  if (spread.interquartile_range > 0) {
    return spread.robust(1.349) / (from_nodes ? 1 : summary.unit * safe_scale(sample));
  }
  discount_plain_repeats(summary);
  return of_nodes().robust(1.349);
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
Selection run_from(double clear, Rule method, Problem problem) {
  const double lowest = problem.limits.low;
  for (double low = std::min(clear, problem.limits.high);; low /= 1.26) {
    problem.limits.low = low < 1.01 * lowest ? lowest : low;
    Selection selection = run(method, problem);
    if (problem.limits.low == lowest || selection.bandwidth > 1.001 * low) return selection;
  }
}

/// A selection, and what it showed to be missing from the summary that it came from.
struct Attempt : Selection {
  bool needs_rows = false, needs_tails = false;
  /// If above 1, the cells must be this many times narrower.
  double refinement = 1;
};

Attempt select_from(Summary& summary, const Sample& sample, const Settings& settings) {
  const Rule method = settings.method;
  if (!(summary.size() > 1.0005)) return {{.failure = Failure::one_weight}};
  // The likelihood must know which rows are tied. Cells tell only if each holds one value.
  if (method == Rule::likelihood && summary.tied && summary.resolution > 0 &&
      rounding_step(summary.nodes) < 2 * summary.resolution) {
    return {{}, true};
  }
  // Blocks are of no use if one of them holds nearly all the weight.
  if (std::ranges::any_of(summary.nodes.blocks,
                          [](auto& masses) { return sum_of(masses) > 0.9; })) {
    summary.nodes.blocks.clear();
  }
  align_to_lattice(summary);
  const double widening = from_gaussian(settings.kernel, 10);
  const double minimum = settings.minimum / widening / summary.unit;
  Ties ties;
  double deviation = 0;
  if (method == Rule::sj) {
    deviation = std::fmin(starting_deviation(sample, summary), 1e15);
    if (summary.tied) ties.floor = rounding_step(summary.nodes);
  } else {
    // A sketch's cells are 32 times narrower than its least bandwidth.
    ties = explain_ties(summary, minimum / 16);
    summary.tied = !ties.only_copies;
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
                        {low, std::max(low, summary.domain.span() / 2 * scale)},
                        deviation};
  Attempt selection{run_from(ties.clear * scale, method, problem)};
  const bool at_floor = selection.bandwidth <= 1.001 * low;
  if (at_floor ? low == finest : !coarse && selection.bandwidth < least_chosen(summary)) {
    selection.refinement = at_floor && !coarse ? 16 : 4;
  }
  // The pilots of `sj` are as wide as the deviation, and must not reach far past the cells.
  const bool far = deviation * summary.peakedness > 8 && sum_of(summary.nodes.mass) < 1 - 1e-11;
  const double widest = method == Rule::sj ? 1e300 : 4 * selection.bandwidth / scale;
  selection.needs_tails = far || summary.plain_below < widest;
  const double size = std::min(sample.effective_size, summary.size());
  const double conversion = direct ? 1 : at_floor ? widening : from_gaussian(settings.kernel, size);
  change_units(selection, summary.unit, conversion * size_factor(sample, settings, summary));
  const double floor = ties.floor * widening * summary.unit;
  if (floor > 0 && selection.bandwidth <= 1.001 * floor) {
    selection.bandwidth = floor;
    selection.rule = Rule::rounding;
  }
  return selection;
}

/// Ends a curve from narrow windows with one from wider ones. The rows in between add a constant.
void append(Curve& curve, const Curve& wider) {
  if (wider.scores.empty() || curve.scores.empty()) return;
  const std::size_t count = std::ranges::lower_bound(curve.bandwidths, 0.99 * wider.bandwidths[0]) -
                            curve.bandwidths.begin();
  const double shift = wider.scores[0] - curve.scores[std::min(count, curve.scores.size() - 1)];
  curve.bandwidths.resize(count);
  curve.scores.resize(count);
  for (double& score : curve.scores) score += shift;
  std::ranges::copy(wider.bandwidths, std::back_inserter(curve.bandwidths));
  std::ranges::copy(wider.scores, std::back_inserter(curve.scores));
}

/// Tries ever finer cells. Empty if the rows should be sorted instead.
std::optional<Selection> select_from_cells(const Sample& sample, const Settings& settings) {
  const Rule method = settings.method;
  if (sample.values.size <= (cross_validates(method) ? kMostExactRows : kMostSortedRows)) return {};
  bool tied = false;
  Nodes pilot;
  parallel_for(2, threads_for(sample.values.size / 2.0), [&](std::size_t task, int) {
    if (task == 0) tied = probe_for_ties(sample);
    if (task == 1) pilot = distinct_values(draw_pilot(sample));
  });
  if (tied && method != Rule::sj && sample.values.size <= kMostSortedTiedRows) return {};
  // The likelihood rests on lone values in the tails, and is the most sensitive to pooling.
  Pooling pooling{ignores_fine_detail(method) ? Tails::leave_out : Tails::check};
  if (method == Rule::likelihood) pooling = {Tails::sort, 4};
  if (pooling.tails == Tails::check && (tied || sample.values.size <= kMostExactRows))
    pooling.tails = Tails::sort;
  if (pooling.tails == Tails::check && sample.kish_size >= kSmoothSize) pooling.refinement = 0.5;
  for (Curve wider; auto summary = bin_sample(sample, settings.domain, pilot, pooling);) {
    summary->tied |= tied;
    Attempt attempt = select_from(*summary, sample, settings);
    if (attempt.needs_rows) break;
    if (attempt.needs_tails && pooling.tails == Tails::check) {
      pooling = {Tails::sort, pooling.refinement};
      wider = {};
      continue;
    }
    append(attempt.curve, wider);
    if (attempt.refinement == 1) return attempt;
    pooling.refinement = std::max(pooling.refinement, 1.0) * attempt.refinement;
    if (method == Rule::lscv && pooling.tails == Tails::check) {
      // Finer cells need cover less. Cutting the density off at f adds about n (f h)^2 times the
      // variance to the squared error, and the rest's share of the noise fades with n.
      const double size = summary->size(), h = attempt.bandwidth / summary->unit;
      const double edge = 0.2 / (h * std::sqrt(size) * summary->peakedness);
      pooling.faintest = std::clamp(std::min(edge, size / 2e6), kFaintest, 0.5);
      wider = attempt.curve;
    }
  }
  return {};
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
  if (!selection) {
    Summary summary = sort_sample(sample, settings.domain);
    selection = select_from(summary, sample, settings);
  }
  if (settings.minimum > 0 && selection->bandwidth <= 1.001 * settings.minimum) {
    selection->bandwidth = settings.minimum;
    selection->rule = Rule::minimum;
  }
  selection->bandwidth = std::clamp(selection->bandwidth, std::numeric_limits<double>::denorm_min(),
                                    std::numeric_limits<double>::max());
  return *selection;
}

}  // namespace evidens::bandwidth
