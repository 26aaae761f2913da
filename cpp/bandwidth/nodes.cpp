#include "bandwidth/nodes.hpp"

#include <array>
#include <numeric>

namespace evidens::bandwidth {

namespace {

/// Eight times the third widest of the inner deciles, which ignores outliers and two wide gaps.
double typical_spread(std::span<const double> values) {
  const std::size_t last = values.size() - 1;
  const auto decile = [&](std::size_t k) {
    return (values[last * k / 10] + values[(last * k + 9) / 10]) / 2;
  };
  std::array<double, 8> widths;
  for (std::size_t k = 0; k < 8; ++k) widths[k] = decile(k + 2) - decile(k + 1);
  std::ranges::sort(widths);
  return 8 * widths[5];
}

/// The indices below `size` with the highest positive keys, highest first.
template <class Key>
std::vector<std::size_t> highest(std::size_t size, std::size_t how_many, Key key) {
  // The margin keeps rounding from ranking equal keys.
  const auto beyond = [&](std::size_t i) { return key(i) * (1 + 1e-9); };
  std::vector<std::size_t> found;
  found.reserve(how_many + 1);
  double least = 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (i % (1 << 20) == 1 << 19) checkpoint();
    const double value = key(i);
    if (found.size() == how_many && !(value > least)) continue;
    found.insert(std::ranges::find_if(found, [&](std::size_t j) { return value > beyond(j); }), i);
    if (found.size() > how_many) found.pop_back();
    least = beyond(found.back());
  }
  return found;
}

}  // namespace

void Nodes::resize(std::size_t count) {
  for (auto* column : {&x, &mass, &own}) column->resize(count);
  for (auto& block : blocks) block.resize(count);
}

void Nodes::normalise(double total) {
  const double factor = 1 / total;
  for (double& each : mass) each *= factor;
  for (double& each : own) each *= factor * factor;
  for (auto& block : blocks) {
    for (double& each : block) each *= factor;
  }
}

double sum_of(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }

double sum_of_squares(std::span<const double> values) {
  return std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0);
}

Nodes distinct_values(Points rows, std::span<const unsigned char> block_of) {
  const std::size_t size = rows.size();
  if (size == 0) return {};
  const double spread = typical_spread(rows.x);
  checkpoint();
  // The nodes overwrite the rows, which they never overtake.
  Nodes nodes{std::move(rows), std::vector<double>(size), {}};
  if (!block_of.empty()) nodes.blocks.assign(kBlocks, nodes.own);
  double *const x = nodes.x.data(), *const mass = nodes.mass.data(), *const own = nodes.own.data();
  std::size_t count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (i % (1 << 20) == 0) checkpoint();
    const double value = x[i], weight = mass[i];
    const double noise = 0x1p-36 * std::clamp(std::abs(value), 0x1p-14 * spread, spread);
    if (i == 0 || value - x[count - 1] > noise) {
      x[count] = value;
      mass[count] = weight;
      own[count] = weight * weight;
      ++count;
    } else {
      mass[count - 1] += weight;
      own[count - 1] += weight * weight;
    }
    if (!block_of.empty()) nodes.blocks[block_of[i]][count - 1] += weight;
  }
  nodes.resize(count);
  return nodes;
}

Nodes coarsen(const Nodes& nodes, double width) {
  Nodes coarse;
  coarse.blocks.resize(nodes.blocks.size());
  // Cells are centred on zero, so that mirrored data gets mirrored cells.
  const auto cell_of = [&](std::size_t i) { return std::rint(nodes.x[i] / width); };
  for (std::size_t begin = 0, end; begin < nodes.size(); begin = end) {
    if (coarse.size() % 4096 == 4095) checkpoint();
    double mass = 0, moment = 0, own = 0;
    const double cell = cell_of(begin), first = nodes.x[begin];
    for (end = begin; end < nodes.size() && cell_of(end) == cell; ++end) {
      mass += nodes.mass[end];
      moment += nodes.mass[end] * (nodes.x[end] - first);
      own += nodes.own[end];
    }
    coarse.push(mass > 0 ? std::min(first + moment / mass, nodes.x[end - 1]) : first, mass, own);
    for (std::size_t b = 0; b < nodes.blocks.size(); ++b) {
      coarse.blocks[b].push_back(sum_of(std::span(nodes.blocks[b]).subspan(begin, end - begin)));
    }
  }
  return coarse;
}

bool has_ties(const Nodes& nodes) {
  return sum_of_squares(nodes.mass) > 1.0503 * sum_of(nodes.own);
}

std::vector<std::size_t> commonest(const Nodes& nodes, std::size_t how_many) {
  return highest(nodes.size(), how_many, [&](std::size_t i) { return nodes.count(i); });
}

std::vector<Atom> atoms(const Nodes& nodes) {
  std::vector<Atom> found;
  if (nodes.size() < 16 || !has_ties(nodes)) return found;
  const std::size_t last = nodes.size() - 1;
  const auto beside = [&](std::size_t i) {
    return std::max(nodes.count(i > 0 ? i - 1 : 1), nodes.count(i < last ? i + 1 : last - 1));
  };
  const auto rise = [&](std::size_t i) { return std::max(nodes.count(i) - beside(i), 1.0); };
  const std::vector<std::size_t> common = commonest(nodes, 5),
                                 steep = highest(nodes.size(), 2, rise);
  const double most = 4 * std::max(nodes.count(common.back()), 1.0);
  const std::size_t top = steep[0];
  const bool spike = rise(top) > std::max(3.001 * rise(steep[1]), 0.501 * beside(top));
  if (spike) found.push_back({top, std::clamp(beside(top), 1.0, most) / nodes.count(top)});
  for (const std::size_t node : common) {
    if (nodes.count(node) > most && !(spike && node == top)) {
      found.push_back({node, most / nodes.count(node)});
    }
  }
  return found;
}

bool thin_atoms(Nodes& nodes) {
  const std::vector<Atom> found = atoms(nodes);
  for (const auto [node, share] : found) {
    nodes.mass[node] *= share;
    nodes.own[node] *= share;
    for (auto& block : nodes.blocks) block[node] *= share;
  }
  return !found.empty();
}

double local_density(const Points& points, std::size_t i) {
  constexpr std::size_t kSide = 3;
  const std::size_t from = i - std::min(i, kSide), to = std::min(i + 1 + kSide, points.size() - 1);
  // The lighter of the two, so that one heavy weight does not pass for a peak.
  const double mass = std::min(points.mass[i], points.mass[i + 1]);
  return mass * static_cast<double>(to - from) / (points.x[to] - points.x[from]);
}

double rough_peakedness(const Points& points) {
  const double per_mass = 1 / sum_of(points.mass);
  double sum = 0, weight = 0;
  for (std::size_t i = 0; i + 1 < points.size(); ++i) {
    if (i % (1 << 20) == 1 << 19) checkpoint();
    const double share = std::min(points.mass[i], points.mass[i + 1]) * per_mass;
    sum += share * (local_density(points, i) * per_mass);
    weight += share;
  }
  // Dividing twice undoes the loss from taking the lighter of two masses.
  return weight > 0 ? sum / weight / weight : 0;
}

}  // namespace evidens::bandwidth
