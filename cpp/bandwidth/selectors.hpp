#pragma once

// The selectors that work on a summary. Bandwidths here are in the summary's units.

#include <optional>

#include "bandwidth/search.hpp"
#include "bandwidth/summary.hpp"

namespace evidens::bandwidth {

/// Up to this many rows, `least_squares` ends on the exact criterion.
constexpr std::size_t kMostExactRows = 50000;

/// Past this many observations the criteria are smooth enough for coarser cells.
constexpr double kSmoothSize = 500'000;

/// No bandwidth below this is chosen from a summary, but by `auto` and `isj`.
inline double least_chosen(const Summary& summary) {
  return (summary.size() < kSmoothSize ? 16 : 8) * summary.resolution;
}

struct Problem {
  const Summary& summary;
  /// The plug-in rules take only the Gaussian.
  const Kernel& kernel;
  double effective_size;
  /// No bandwidth outside these is tried.
  Interval limits;
  /// For `sheather_jones`: the data's robust standard deviation.
  double deviation;
};

/// Cross-validation, penalised by its own noise, finds the scale of the finest real detail. A
/// two-stage plug-in rule started at that scale then gives a steadier bandwidth.
Selection automatic(const Problem& problem);

/// Sheather and Jones's solve-the-equation rule, with the constants of R's bw.SJ.
Selection sheather_jones(const Problem& problem);

/// The least fixed point of Botev, Grotowski and Kroese's chain of plug-in rules, if it has one.
std::optional<Selection> improved_sheather_jones(const Problem& problem);

Selection least_squares(const Problem& problem);

Selection likelihood(const Problem& problem);

/// The least-squares criterion's exact minimum within some narrow intervals, for unpooled nodes.
double exact_minimum(const Nodes& nodes, const Kernel& kernel, std::vector<Interval> intervals);

}  // namespace evidens::bandwidth
