#pragma once

#include "bandwidth/summary.hpp"

namespace evidens::bandwidth {

/// The typical least gap around the tied values: the rounding step, if the data was rounded.
double rounding_step(const Nodes& nodes);

/// If the values lie on an even lattice, changes the unit so that its step is a power of two. Cells
/// of nearly the same width would beat against it, and in a large sample pass for detail.
void align_to_lattice(Summary& summary);

/// Discounts a repeat of the whole sample, and values that are held far more often than the rest.
void discount_plain_repeats(Summary& summary);

struct Ties {
  /// The least Gaussian bandwidth that shows no comb.
  double floor = 0;
  /// From this Gaussian bandwidth up, the comb does not even bend a criterion.
  double clear = 0;
  /// Whether the ties are all copies, so that the distinct values form a sample with no ties.
  bool only_copies = true;

  /// Raises the limits for a comb of that spacing, of which a bandwidth must span `share`.
  void blend(double spacing, double share) {
    floor = std::max(floor, share * spacing);
    clear = std::max(clear, 1.2 * spacing);
  }
};

/// Works out how much of the pair mass at distance zero is more than the nearest distances predict,
/// and makes that part the nodes' own. Rounding leaves none, repeated rows leave all, and heaping
/// some. Detail finer than `finest` is not looked at.
Ties explain_ties(Summary& summary, double finest);

}  // namespace evidens::bandwidth
