#include "bandwidth/ties.hpp"

#include <numbers>

#include "bandwidth/pairs.hpp"

namespace evidens::bandwidth {
namespace {

/// Cells to a width g in the meter, and the fewest that it can do with.
constexpr double kCells = 8, kFewestCells = 4;

/// The sample's power at wavelengths near 2 g, scaled so that n independent values give 1 / n. A
/// smooth density adds almost nothing, and neither does a lattice with a step below g / 1.2.
struct NoiseMeter {
  Spectrum spectrum;
  double peakedness;

  double level(double g) {
    const kde::Shape band = normal_derivative(8);
    return spectrum.sum(band, g) * g / band(0);
  }

  double relative_error(double g) const { return std::sqrt(2.5 * peakedness * g); }
};

/// Raises the nodes' own mass to `total`, as if each observation had the same number of copies, as
/// far as each node's count allows. What that leaves is shared among the remaining tied pairs.
void claim_copies(Nodes& nodes, double total) {
  for (int round = 0; round < 3; ++round) {
    const double copies = total / sum_of(nodes.own);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      nodes.own[i] = std::min(copies * nodes.own[i], nodes.mass[i] * nodes.mass[i]);
    }
  }
  const double claimed = sum_of(nodes.own), unclaimed = sum_of_squares(nodes.mass) - claimed;
  const double share = unclaimed > 0 ? std::clamp((total - claimed) / unclaimed, 0.0, 1.0) : 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    nodes.own[i] += share * (nodes.mass[i] * nodes.mass[i] - nodes.own[i]);
  }
}

}  // namespace

double rounding_step(const Nodes& nodes) {
  constexpr std::size_t kSide = 8;
  std::vector<double> gaps(nodes.size() - 1 + 2 * kSide, kInfinity);
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    if (nodes.x[i] > nodes.x[i - 1]) gaps[kSide + i - 1] = nodes.x[i] - nodes.x[i - 1];
  }
  for (std::size_t width = 1; width <= kSide; width *= 2) {
    for (std::size_t i = 0; i + width < gaps.size(); ++i)
      gaps[i] = std::min(gaps[i], gaps[i + width]);
  }
  double logs = 0, total = 0, gap = 0, its_log = 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const double tied = nodes.mass[i] * nodes.mass[i] - nodes.own[i];
    if (!(tied > 1e-9 * nodes.own[i] && gaps[i] < kInfinity)) continue;
    if (gaps[i] != gap) its_log = std::log(gap = gaps[i]);
    logs += tied * its_log, total += tied;
  }
  return total > 0 ? std::exp(logs / total) : 0;
}

Ties explain_ties(Summary& summary, double finest) {
  if (!summary.tied) return {};
  Nodes& nodes = summary.nodes;
  const double left_out = summary.resolution > 0 ? std::max(1 - sum_of(nodes.mass), 0.0) : 0;
  if (thin_atoms(nodes) > 0) {
    const double total = sum_of(nodes.mass) + left_out;
    nodes.normalise(total);
    summary.own_left_out /= total * total;
  }
  const double step = rounding_step(nodes);
  const double alone = sum_of(nodes.own), at_zero = sum_of_squares(nodes.mass);
  NoiseMeter meter{{nodes, {}, summary.domain, summary.resolution, {kCells, kGaussianReach}},
                   summary.peakedness};
  double g = std::max({2 * kStepsPerBandwidth * step, kFewestCells * summary.resolution, finest,
                       summary.fine_width / 8});
  Ties ties{kStepsPerBandwidth * step, 1.2 * step, false};
  // With nearly all the mass on one value, no pairs would be left if its rows were copies.
  if (g > summary.domain.span() / 2 || !(at_zero > alone && at_zero < 0.99)) return ties;
  double noise = meter.level(g), error = meter.relative_error(g);
  ties.needs_finer_cells = g == kCells * summary.resolution && error > 0.05;
  // Power that rises with the wavelength comes from the density's own shape, such as a jump.
  if (meter.level(4 * g) > noise * std::max(2.5, std::exp(9 * error))) noise = alone;
  // Heaps at round numbers add power only up to their spacing.
  for (g *= std::numbers::sqrt2;
       noise > 1.5 * alone && meter.relative_error(g) < 0.8 && g < summary.domain.span() / 2;
       g *= std::numbers::sqrt2) {
    const double level = std::max(meter.level(g), alone), its_error = meter.relative_error(g);
    if (level < 0.8 * noise * std::exp(-4 * its_error)) {
      noise = level, error = its_error, ties.floor = g / 2, ties.clear = 1.4 * g;
    }
  }
  ties.only_copies = summary.resolution == 0 && error < 0.3 && noise > (alone + at_zero) / 2 &&
                     noise > at_zero * (1 - 3 * error);
  if (!ties.only_copies && noise < alone * (1 + 4 * error)) return ties;
  // Too few copies would let noise pass for detail, which costs more than too many.
  const double claimed = std::min(noise * (1 + std::min(error, 0.3) / 2), at_zero);
  claim_copies(nodes, ties.only_copies ? at_zero : claimed);
  summary.own_left_out *= sum_of(nodes.own) / alone;
  return ties;
}

}  // namespace evidens::bandwidth
