#include "bandwidth/ties.hpp"

#include <cstdint>
#include <numbers>
#include <numeric>

#include "bandwidth/pairs.hpp"

namespace evidens::bandwidth {
namespace {

/// Cells to a width g in the meter, and the fewest that it can do with.
constexpr double kCells = 8, kFewestCells = 4;

/// A Gaussian of this many steps leaves a ripple of 0.2% on evenly spaced values. Heaps hold only
/// part of the mass, so a narrower one will do for them.
constexpr double kStepsPerBandwidth = 0.6, kHeapsPerBandwidth = 0.48;

/// With fewer distinct values, chance explains any pattern in their counts.
constexpr std::size_t kFewestValues = 8;

/// Rounded values that hold less than this share of the integral of the squared density count as
/// copies: blending their comb would blur all the rest.
constexpr double kFaintestComb = 3e-4;

/// In a smaller sample, chance drowns the beats between a lattice and the cells.
constexpr double kLeastBeatingSize = 5000;

/// A measure of the pair mass that is the observations' own, with its relative standard error.
struct Noise {
  double level, error;
};

/// The sample's power at wavelengths near 2 g, scaled so that n independent values give 1 / n. A
/// smooth density adds almost nothing, and neither does a lattice with a step below g / 1.2.
struct NoiseMeter {
  Spectrum spectrum;
  double peakedness;

  double level(double g) {
    const kde::Shape band = normal_derivative(8);
    return spectrum.sum(band, g) * g / band(0);
  }

  double error(double g) const { return std::sqrt(2.5 * peakedness * g); }
};

/// The greatest common divisor of the nodes' counts: how often the whole sample was repeated.
double common_repeats(const Nodes& nodes) {
  if (nodes.size() < kFewestValues) return 1;
  std::int64_t divisor = 0;
  for (std::size_t i = 0; i < nodes.size() && divisor != 1; ++i) {
    const double count = nodes.count(i), whole = std::rint(count);
    if (!(whole < 1e9 && std::abs(count - whole) < 1e-6)) return 1;
    divisor = std::gcd(divisor, static_cast<std::int64_t>(whole));
  }
  return std::max<double>(divisor, 1);
}

/// The mass of pairs whose signed distance is near `lag`, under a triangle of that half-width.
/// O(points x points per width).
double pairs_near(const Points& points, double lag, double width) {
  const std::vector<double>&x = points.x, &mass = points.mass;
  double total = 0;
  for (std::size_t i = 0, first = 0; i < x.size(); ++i) {
    if (i % (1 << 20) == 0) checkpoint();
    while (first < x.size() && x[first] - x[i] <= lag - width) ++first;
    for (std::size_t j = first; j < x.size() && x[j] - x[i] < lag + width; ++j) {
      total += mass[i] * mass[j] * (1 - std::abs(x[j] - x[i] - lag) / width);
    }
  }
  return total;
}

/// What the values show if their step may change along the axis, as it does in the logarithms of
/// counts or with a fixed number of significant digits.
class UnevenSteps {
 public:
  explicit UnevenSteps(const Nodes& nodes) : nodes_(nodes) {}

  /// The noise, from second differences of the masses wherever the steps are even.
  double level() const {
    if (nodes_.size() < kFewestValues) return kInfinity;
    const std::vector<double>& mass = nodes_.mass;
    double total = nodes_.own.front() + nodes_.own.back();
    for (std::size_t i = 1; i + 1 < mass.size(); ++i) {
      const double bend = mass[i - 1] - 2 * mass[i] + mass[i + 1];
      total += step_at(i) > 0 ? bend * bend / 6 : mass[i] * mass[i];
    }
    return total;
  }

  /// Blends the mean step of the tied pairs. Clears the widest steps that hold `alone` of them.
  void raise(Ties& ties, double alone) const {
    Points steps;
    for (std::size_t i = 1; i + 1 < nodes_.size(); ++i) {
      const double tied = nodes_.tied_pairs(i);
      if (tied > 0 && step_at(i) > 0) steps.push(step_at(i), tied);
    }
    if (steps.size() == 0) return;
    const double moment =
        std::inner_product(steps.x.begin(), steps.x.end(), steps.mass.begin(), 0.0);
    ties.blend(moment / sum_of(steps.mass), kStepsPerBandwidth);
    const Points ranked = sorted_points(steps.x, steps.mass);
    for (std::size_t i = ranked.size(); i-- > 0;) {
      if ((alone -= ranked.mass[i]) < 0) return ties.blend(ranked.x[i], 0);
    }
  }

 private:
  /// The gap on both sides of an inner node, or 0 if they differ much.
  double step_at(std::size_t i) const {
    const double left = nodes_.x[i] - nodes_.x[i - 1], right = nodes_.x[i + 1] - nodes_.x[i];
    return std::max(left, right) < 1.35 * std::min(left, right) ? (left + right) / 2 : 0;
  }

  const Nodes& nodes_;
};

/// The gaps between neighbours among the first four of some nodes, and among the first eight.
std::vector<double> gaps_between(const Nodes& nodes, std::vector<std::size_t> peaks) {
  std::vector<double> gaps;
  for (const std::size_t count : {4, 8}) {
    std::sort(peaks.begin(), peaks.begin() + count);
    for (std::size_t k = 1; k < count; ++k)
      gaps.push_back(nodes.x[peaks[k]] - nodes.x[peaks[k - 1]]);
  }
  std::ranges::sort(gaps);
  return gaps;
}

/// The least spacing of heaps that explains nearly all of the excess in `noise`, which is lowered
/// to match; 0 if there is none.
///
/// Heaps come back at even distances and copies do not. So a second difference of the masses at the
/// heaps' spacing cancels them, and leaves the noise. The commonest values suggest the spacings.
double heap_spacing(const Nodes& nodes, const Points& spaced, double step, Noise& noise) {
  const double alone = sum_of(nodes.own);
  if (nodes.size() < 2 * kFewestValues || noise.level < 2 * alone) return 0;
  std::vector<std::size_t> peaks = commonest(nodes, 32);
  const std::vector<double> gaps = gaps_between(nodes, peaks);
  std::ranges::sort(peaks);
  Points tall;
  for (const std::size_t i : peaks) tall.push(nodes.x[i], nodes.mass[i]);
  double tried = step;
  for (const double gap : gaps) {
    if (gap < tried + step / 2) continue;
    tried = gap;
    if (pairs_near(tall, gap, step) < 0.3 * sum_of_squares(tall.mass)) continue;
    const double at_zero = pairs_near(spaced, 0, step);
    const double level =
        at_zero - (4 * pairs_near(spaced, gap, step) - pairs_near(spaced, 2 * gap, step)) / 3;
    if (level < std::min(1.3 * alone + noise.level / 8, 0.65 * noise.level)) {
      noise = {std::max(level - noise.level / 16, alone), std::sqrt(3 * at_zero)};
      return gap;
    }
  }
  return 0;
}

/// The noise that no pattern of rounding explains, starting from the power near wavelength 2 g.
/// Each pattern that explains some of it raises the limits in `ties`.
Noise measure_noise(const Summary& summary, double step, double g, Ties& ties) {
  const Nodes& nodes = summary.nodes;
  const double alone = sum_of(nodes.own), at_zero = sum_of_squares(nodes.mass);
  NoiseMeter meter{{nodes, {}, summary.domain, summary.resolution, {kCells, kGaussianReach}},
                   summary.peakedness};
  // Where only part of the data is rounded, a step may span any number of values elsewhere.
  const Points spaced = coarsen(nodes, step / 16);
  Noise noise{at_zero, meter.error(g)};
  // Rounding puts as many pairs one step apart as at distance zero.
  if (summary.resolution == 0 && noise.error < 0.3 &&
      pairs_near(spaced, 0, 2 * step) - at_zero < (at_zero - alone) / 3) {
    g = std::max(g, 2 * summary.fine_width);
  } else {
    noise.level = meter.level(g);
    // Power that rises with the wavelength comes from the density's own shape, such as a jump.
    if (meter.level(4 * g) > noise.level * std::max(2.5, std::exp(9 * noise.error))) {
      noise.level = alone;
    }
    const UnevenSteps uneven(nodes);
    if (const double level = uneven.level(); level < 0.65 * noise.level) {
      noise = {level, std::max(noise.error, std::sqrt(3 * at_zero))};
      uneven.raise(ties, alone);
    }
  }
  if (const double spacing = heap_spacing(nodes, spaced, step, noise); spacing > 0) {
    ties.blend(spacing, kHeapsPerBandwidth);
    g = std::max(g, spacing);
  }
  // Uneven heaps, such as those of prices, add power only up to their typical spacing. Where one
  // band is too noisy to show that, a fall counts if the bands beside it fall too.
  const double first = g;
  for (bool falling = false; noise.level > 1.5 * alone;) {
    const double error = meter.error(g *= std::numbers::sqrt2);
    if (!(error < 0.8 && g < summary.domain.span() / 2)) break;
    const double level = std::max(meter.level(g), alone);
    const auto below = [&](double errors) { return 0.7 * noise.level * std::exp(-errors * error); };
    const auto borne_out = [&] {
      return falling ? level < 0.85 * noise.level
                     : std::max(level, meter.level(2 * g)) < below(1.5);
    };
    falling = level < below(3) || (error > 0.4 && borne_out());
    if (falling) {
      noise = {level, error};
      ties.blend(1.15 * g, kHeapsPerBandwidth);
    }
  }
  // Copies add the same power at every wavelength. If a second band agrees within chance, it makes
  // up for a first that came out low.
  const double margin = std::exp(2 * noise.error);
  if (margin < 2 && noise.level > alone * margin && ties.clear <= 1.2 * step) {
    const double second = meter.level(2 * first);
    if (second < noise.level * margin * margin) noise.level += std::fdim(second, noise.level) / 2;
  }
  return noise;
}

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
    nodes.own[i] += share * nodes.tied_pairs(i);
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
    const double tied = nodes.tied_pairs(i);
    if (!(tied > 1e-9 * nodes.own[i] && gaps[i] < kInfinity)) continue;
    if (gaps[i] != gap) its_log = std::log(gap = gaps[i]);
    logs += tied * its_log;
    total += tied;
  }
  return total > 0 ? std::exp(logs / total) : 0;
}

void align_to_lattice(Summary& summary) {
  std::vector<double>& x = summary.nodes.x;
  if (!summary.tied || x.size() < kFewestValues || summary.size() < kLeastBeatingSize) return;
  const std::size_t i = std::clamp<std::size_t>(commonest(summary.nodes, 1)[0], 1, x.size() - 2);
  const double step = (x[i + 1] - x[i - 1]) / 2;
  if (!(std::abs(x[i + 1] - x[i] - step) < 1e-4 * step && step > 1e-30)) return;
  const double power = std::exp2(std::round(std::log2(step))), factor = power / step;
  // A third of a step from the origin is a third of a cell at every finer scale, where binning
  // blurs about as much as it does on average.
  const double shift =
      std::copysign(std::floor(std::abs(x[i]) / step) + 1.0 / 3, x[i]) * power - x[i] * factor;
  const auto move = [=](double& position) { position = position * factor + shift; };
  std::ranges::for_each(x, move);
  move(summary.domain.low);
  move(summary.domain.high);
  summary.resolution *= factor;
  summary.fine_width *= factor;
  summary.unit /= factor;
  summary.peakedness /= factor;
}

void discount_plain_repeats(Summary& summary) {
  Nodes& nodes = summary.nodes;
  if (const double repeats = common_repeats(nodes); repeats > 1) {
    for (double& own : nodes.own) own *= repeats;
    summary.own_left_out *= repeats;
  }
  const double left_out = summary.resolution > 0 ? std::max(1 - sum_of(nodes.mass), 0.0) : 0;
  if (thin_atoms(nodes)) {
    const double total = sum_of(nodes.mass) + left_out;
    nodes.normalise(total);
    summary.own_left_out /= total * total;
  }
}

Ties explain_ties(Summary& summary, double finest) {
  if (!summary.tied) return {};
  discount_plain_repeats(summary);
  Nodes& nodes = summary.nodes;
  const bool exact = summary.resolution == 0;
  if (exact && !has_ties(nodes)) return {};
  const double step = rounding_step(nodes);
  const double alone = sum_of(nodes.own), at_zero = sum_of_squares(nodes.mass);
  Ties ties{.only_copies = false};
  ties.blend(step, kStepsPerBandwidth);
  const double g =
      std::max({ties.clear, kFewestCells * summary.resolution, finest, summary.fine_width / 8});
  // With nearly all the mass on one value, no pairs would be left if its rows were copies.
  if (g > summary.domain.span() / 2 || !(step > 0 && at_zero > alone && at_zero < 0.99))
    return ties;
  const auto [level, error] = measure_noise(summary, step, g, ties);
  if (exact && at_zero - alone < kFaintestComb * ties.clear * summary.peakedness) {
    claim_copies(nodes, at_zero);
    return {};
  }
  ties.only_copies =
      exact && error < 0.3 && level > std::max((alone + at_zero) / 2, at_zero * (1 - 3 * error));
  // The level is skewed like a chi-square, so its margin is on the log scale.
  if (!ties.only_copies && level < alone * std::exp(3 * error)) return ties;
  // Too few copies would let noise pass for detail, which costs more than too many.
  const double claimed = std::min(level * (1 + std::min(error, 0.3) / 2), at_zero);
  claim_copies(nodes, ties.only_copies ? at_zero : claimed);
  summary.own_left_out *= sum_of(nodes.own) / alone;
  return ties;
}

}  // namespace evidens::bandwidth
