#include "bandwidth/summary.hpp"

#include <bit>

#include "kde/cells.hpp"
#include "support/sort.hpp"
#include "support/threads.hpp"

namespace evidens::bandwidth {
namespace {

constexpr double kMaxCells = 1 << 21;
constexpr std::size_t kMaxWindows = 6;

/// From values times `safe_scale` to a summary's units.
struct Frame {
  double scale, origin, unit;

  double operator()(double value) const {
    return std::clamp((value - origin) * (1 / unit), -1e100, 1e100);
  }
};

/// The power of two nearest to `value`, by a rule that round numbers do not sit on the edge of.
double near_power_of_two(double value) { return std::ldexp(1.0, std::ilogb(value * 1.4321)); }

/// Sets the scales of a summary from some distinct values, and gives the frame about their median.
Frame set_scales(const Sample& sample, const Nodes& distinct, Summary& summary) {
  const double scale = safe_scale(sample), range = sample.high * scale - sample.low * scale;
  const std::size_t count = distinct.size();
  const double median = (distinct.x[(count - 1) / 2] + distinct.x[count / 2]) / 2;
  Nodes thinned;
  if (!atoms(distinct).empty()) thin_atoms(thinned = distinct);
  const double rough = rough_peakedness(thinned.size() > 0 ? thinned : distinct);
  const double peakedness = std::fmin(std::fmax(rough, 1 / range), 1e280);
  const double halvings = std::floor(std::log2(range) + std::log2(peakedness) + 0.4817);
  // The factor keeps the extremes off the cells' edges, where mirroring would change their cell.
  const double unit = std::ldexp(range, -static_cast<int>(halvings)) * (1 - 1.234e-7);
  summary.rows = std::max<double>(sample.values.size, std::min(sample.effective_size, 1e12));
  summary.unit = unit / scale;
  summary.peakedness = peakedness * unit;
  summary.fine_width = near_power_of_two(least_share(summary.rows) / (3.75 * summary.peakedness));
  return {scale, median, unit};
}

void finish(const Sample& sample, const Domain& domain, const Frame& frame, Summary& summary) {
  Nodes& nodes = summary.nodes;
  checkpoint();
  nodes.normalise(summary.resolution > 0 ? sample.total_weight : sum_of(nodes.mass));
  const double size = sample.observations();
  if (sum_of(nodes.own) * size > 1.001) {
    // The weights count observations, which are tied within each row.
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes.own[i] = nodes.mass[i] / size;
    summary.tied = true;
  }
  if (summary.resolution > 0) summary.own_left_out = std::max(1 / size - sum_of(nodes.own), 0.0);
  const auto place = [&](double end) { return std::isinf(end) ? end : frame(end * frame.scale); };
  summary.domain = {place(domain.low), place(domain.high), domain.boundary};
}

bool has_blocks(const Sample& sample) {
  return sample.correlated && sample.values.size >= 4 * kBlocks;
}

std::size_t block_start(const Sample& sample, std::size_t block, std::size_t blocks) {
  return (sample.values.size * block + blocks - 1) / blocks;
}

/// The distinct values of the rows that `wanted` accepts.
template <class Wanted>
Nodes distinct_rows(const Sample& sample, std::size_t expected, Wanted wanted) {
  std::vector<double> values, weights;
  std::vector<unsigned char> blocks;
  const bool chain = has_blocks(sample), weighted = chain || sample.weights;
  values.reserve(expected);
  weights.reserve(weighted ? expected : 0);
  constexpr std::size_t kBlock = 1024;
  const std::size_t size = sample.values.size;
  const double scale = safe_scale(sample);
  double value_buffer[kBlock], weight_buffer[kBlock];
  for (std::size_t at = 0; at < size; at += kBlock) {
    if (at % (256 * kBlock) == 0) checkpoint();
    const std::size_t count = std::min(kBlock, size - at);
    const double* read = sample.values.read(at, count, value_buffer);
    const double* weight = sample.weights ? sample.weights.read(at, count, weight_buffer) : nullptr;
    for (std::size_t i = 0; i < count; ++i) {
      const Row row = held_row(sample, read[i], weight ? weight[i] : 1, scale);
      if (!wanted(row.value)) continue;
      values.push_back(row.value);
      if (weighted) weights.push_back(row.weight);
      if (chain) blocks.push_back(static_cast<unsigned char>((at + i) * kBlocks / size));
    }
  }
  if (!chain) return distinct_values(sorted_points(values, weights));
  Points rows{values, weights};
  std::vector<std::int64_t> order(values.size());
  sort_rows(Column::of(values.data(), values.size()), rows.x.data(), order.data());
  std::vector<unsigned char> block_of(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i % (1 << 20) == 0) checkpoint();
    rows.mass[i] = weights[order[i]];
    block_of[i] = blocks[order[i]];
  }
  return distinct_values(std::move(rows), block_of);
}

/// Windows over the pilot's values where the density passes `faintest` times the peakedness.
std::vector<Window> place_windows(Nodes pilot, const Summary& summary, double faintest,
                                  double lowest, double highest) {
  thin_atoms(pilot);
  const double per_cell = 1 / summary.resolution,
               padding = 1.5 / summary.peakedness * kFaintest / faintest;
  const double least_density = faintest * summary.peakedness * sum_of(pilot.mass);
  std::vector<Window> windows;
  for (std::size_t i = 0; i < pilot.size(); ++i) {
    const auto faint = [&](std::size_t gap) {
      return local_density(pilot, std::min(gap, pilot.size() - 2)) < least_density;
    };
    if (pilot.size() >= 64 && faint(std::max<std::size_t>(i, 1) - 1) && faint(i)) continue;
    const double first = std::floor(std::max(pilot.x[i] - padding, lowest) * per_cell) - 1;
    const double end = std::floor(std::min(pilot.x[i] + padding, highest) * per_cell) + 2;
    if (windows.empty() || first - windows.back().end > 4 * padding * per_cell) {
      windows.push_back({first, end});
    }
    windows.back().end = end;
  }
  // Each window costs a test of every row, so close the narrowest gaps.
  while (windows.size() > kMaxWindows) {
    std::size_t at = 1;
    const auto gap = [&](std::size_t i) { return windows[i].first - windows[i - 1].end; };
    for (std::size_t i = 2; i < windows.size(); ++i) at = gap(i) < gap(at) ? i : at;
    windows[at - 1].end = windows[at].end;
    windows.erase(windows.begin() + static_cast<std::ptrdiff_t>(at));
  }
  return windows;
}

/// The least scale, in cells, at which the rows left out show detail: more than chance gives rows
/// with these squared weights, and over a thousandth of what the rest show. Both come folded into
/// one period, which keeps any detail that is much finer than that.
double finest_detail(std::vector<double> tails, std::vector<double> rest, double own) {
  // The mean square of the second differences is `own` for independent rows of an even density.
  const auto power_then_halve = [](std::vector<double>& masses) {
    const std::size_t size = masses.size();
    double total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double bend =
          masses[i] - 2 * masses[(i + 1) & (size - 1)] + masses[(i + 2) & (size - 1)];
      total += bend * bend;
    }
    for (std::size_t i = 0; i < size / 2; ++i) masses[i] = masses[2 * i] + masses[2 * i + 1];
    masses.resize(size / 2);
    return total / 6;
  };
  for (double scale = 1; tails.size() >= 16; scale *= 2) {
    const double chance = own * std::exp(4 * std::sqrt(3.9 / static_cast<double>(tails.size())));
    if (power_then_halve(tails) > chance + power_then_halve(rest) / 1000) return scale;
  }
  return kInfinity;
}

/// Makes a node of each occupied cell of the windows, which hold that many cells.
void pool(const Sample& sample, const Frame& frame, const std::vector<Window>& windows,
          std::size_t cells, bool checks, Summary& summary) {
  const double width = summary.resolution;
  const std::size_t rows = sample.values.size, stride = sample.weights ? 4 : 2;
  const std::size_t folded = checks ? std::bit_ceil(cells / 4 + 1) : 64, scratch = folded + cells;
  const int threads = threads_for(std::max(0.0, rows - 4.0 * cells));
  const bool chain = has_blocks(sample);
  const std::size_t parts = chain ? kBlocks : threads;
  std::vector<std::optional<kde::PowerSums>> tables(parts);
  parallel_for(parts, threads, [&](std::size_t part, int) {
    double* const slots = tables[part].emplace(scratch * stride / 4, 4).slots();
    const std::size_t end = block_start(sample, part + 1, parts);
    for (std::size_t at = block_start(sample, part, parts); at < end; at += 1 << 20) {
      checkpoint();
      EVIDENS_DISPATCH(pool_rows)({sample, at, std::min(at + (1 << 20), end), frame.scale,
                                   frame.origin, 1 / (frame.unit * width), windows.data(),
                                   windows.size(), folded, scratch, slots});
    }
  });
  Nodes& nodes = summary.nodes;
  nodes.blocks.resize(chain ? kBlocks : 0);
  nodes.resize(cells);
  for (std::size_t part = 0; part < parts; ++part) {
    for (std::size_t i = 0; chain && i < cells; ++i)
      nodes.blocks[part][i] = tables[part]->slots()[(folded + i) * stride];
    if (part > 0) tables[0]->absorb(*tables[part]);
  }
  const double* slot = tables[0]->slots();
  std::vector<double> tails(folded), rest(folded);
  double tails_own = 0;
  for (double& mass : tails) {
    mass = slot[0];
    tails_own += slot[stride - 2];
    slot += stride;
  }
  std::size_t count = 0, i = 0;
  for (const auto [first, end] : windows) {
    for (double cell = first; cell < end; ++cell, ++i, slot += stride) {
      // Without a branch: the next cell overwrites an empty one.
      const double mass = slot[0], offset = std::abs(slot[1]) / (mass + 1e-300);
      nodes.x[count] = (cell + (offset < 1 ? offset : 1)) * width;
      nodes.mass[count] = mass;
      nodes.own[count] = slot[stride - 2];
      for (auto& block : nodes.blocks) block[count] = block[i];
      rest[i & (folded - 1)] += mass;
      count += mass > 0;
    }
  }
  nodes.resize(count);
  if (checks && tails_own > 0)
    summary.plain_below = width * finest_detail(std::move(tails), std::move(rest), tails_own);
}

Nodes merge(const Nodes& a, const Nodes& b) {
  Nodes both;
  both.blocks.resize(a.blocks.size());
  for (std::size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    const bool first = j == b.size() || (i < a.size() && a.x[i] < b.x[j]);
    const Nodes& from = first ? a : b;
    const std::size_t at = first ? i++ : j++;
    both.push(from.x[at], from.mass[at], from.own[at]);
    for (std::size_t k = 0; k < both.blocks.size(); ++k)
      both.blocks[k].push_back(from.blocks[k][at]);
  }
  return both;
}

}  // namespace

Summary sort_sample(const Sample& sample, const Domain& domain) {
  Summary summary;
  Nodes& nodes = summary.nodes =
      distinct_rows(sample, sample.values.size, [](double) { return true; });
  const Frame frame = set_scales(sample, nodes, summary);
  for (double& x : nodes.x) x = frame(x);
  finish(sample, domain, frame, summary);
  summary.tied = has_ties(nodes);
  return summary;
}

std::optional<Summary> bin_sample(const Sample& sample, const Domain& domain, Nodes pilot,
                                  Pooling pooling) {
  Summary summary;
  Frame frame = set_scales(sample, pilot, summary);
  summary.resolution = summary.fine_width / pooling.refinement;
  // Grids line up with the middle of the range, so that they do not depend on the pilot.
  const double middle = sample.low * frame.scale / 2 + sample.high * frame.scale / 2;
  if (const double turns = std::rint((frame.origin - middle) / frame.unit / 16);
      std::abs(turns) < 1e4) {
    frame.origin = middle + 16 * turns * frame.unit;
  }
  for (double& x : pilot.x) x = frame(x);
  const double lowest = frame(sample.low * frame.scale), highest = frame(sample.high * frame.scale);
  const std::vector<Window> windows =
      place_windows(pilot, summary, pooling.faintest, lowest, highest);
  double cells = 0;
  for (const Window& window : windows) cells += window.end - window.first;
  if (windows.empty() || !(cells <= std::min(kMaxCells, 32.0 * sample.values.size)) ||
      !(std::max(-windows.front().first, windows.back().end) < 0x1p50)) {
    return std::nullopt;
  }
  pool(sample, frame, windows, static_cast<std::size_t>(cells), pooling.tails == Tails::check,
       summary);
  Nodes& nodes = summary.nodes;
  const double missing = 1 - sum_of(nodes.mass) / sample.total_weight;
  // A pilot with few distinct values says little about the rest.
  if (missing > 1e-12 && (pooling.tails == Tails::sort || pilot.size() < 64)) {
    const double per_cell = 1 / (frame.unit * summary.resolution);
    Nodes rest = distinct_rows(sample, 0, [&](double value) {
      const double position = (value - frame.origin) * per_cell;
      return std::ranges::none_of(windows, [&](Window window) {
        return position >= window.first && position < window.end;
      });
    });
    for (double& x : rest.x) x = frame(x);
    nodes = merge(nodes, coarsen(rest, summary.resolution));
    summary.plain_below = kInfinity;
  }
  // Cells may miss the data if the pilot was unlucky, or if another thread edited the rows.
  const double share = sum_of(nodes.mass) / sample.total_weight;
  if (nodes.size() < 2 || !(share > (pooling.faintest > kFaintest ? 0.1 : 0.5) && share < 1.001 &&
                            sum_of(nodes.own) < kInfinity))
    return std::nullopt;
  finish(sample, domain, frame, summary);
  return summary;
}

}  // namespace evidens::bandwidth
