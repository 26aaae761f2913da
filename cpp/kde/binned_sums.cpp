#include "kde/binned_sums.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <vector>

#include "kde/sweep.hpp"

namespace evidens::kde {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargest = std::numeric_limits<double>::max();

/// The neighbour of a finite `value`, above it or below; faster than std::nextafter.
double next_double(double value, bool upward) {
  if (value == 0) return (upward ? 1 : -1) * std::numeric_limits<double>::denorm_min();
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<double>((value > 0) == upward ? bits + 1 : bits - 1);
}

/// Appends, for each point, the least value whose rounded difference from it is below `threshold`.
void add_crossings(std::span<const double> points, double threshold, std::vector<double>& edges) {
  const double half_step = (threshold - next_double(threshold, false)) / 2;
  for (const double point : points) {
    // The guess is within two units in the last place.
    double edge = std::clamp((point - threshold) + half_step, -kLargest, kLargest);
    for (int step = 0; step < 4 && point - next_double(edge, false) < threshold; ++step) {
      edge = next_double(edge, false);
    }
    for (int step = 0; step < 4 && edge < kLargest && point - edge >= threshold; ++step) {
      edge = next_double(edge, true);
    }
    edges.push_back(edge);
  }
}

std::vector<double> polynomial_edges(const Shape& shape, double bandwidth,
                                     std::span<const double> points) {
  std::vector<double> edges, crossings, merged;
  for (std::size_t index = 0; index < shape.breaks.size(); ++index) {
    crossings.clear();
    add_crossings(points, shape.threshold(index, bandwidth), crossings);
    merged.resize(edges.size() + crossings.size());
    std::merge(edges.begin(), edges.end(), crossings.begin(), crossings.end(), merged.begin());
    edges.swap(merged);
  }
  // Keeping only increases also drops what unsorted points would put out of order.
  double last = -kInfinity;
  std::erase_if(edges, [&](double edge) { return !(edge > last) || (last = edge, false); });
  return edges;
}

/// A run of lattice cells: the first one's lower edge and the last one's upper edge.
struct Run {
  double low, high;
};

/// The runs of Gaussian boxes that are within reach of a point and may hold data.
std::vector<Run> gaussian_runs(const Observations& data, std::span<const double> points,
                               double reach, double box) {
  // Boxes are centred on multiples of their width, so the next edge is within 1.5 widths.
  const auto edge_beyond = [&](double value, bool upward) {
    const double position = value / box;
    if (!(std::abs(position) < 0x1p50)) return upward ? next_double(value, true) : value;
    return (upward ? std::ceil(position) + 0.5 : std::floor(position) - 0.5) * box;
  };
  std::vector<Run> runs;
  for (const double point : points) {
    const double low = std::max(point - reach, data.low), high = std::min(point + reach, data.high);
    if (!(low <= high)) continue;
    // Bridging short gaps keeps most grids to one run, which bins faster.
    if (!runs.empty() && low - runs.back().high < reach) {
      runs.back().high = high;
    } else {
      runs.push_back({low, high});
    }
  }
  for (Run& run : runs) run = {edge_beyond(run.low, false), edge_beyond(run.high, true)};
  return runs;
}

void check_cell_count(double cells) {
  if (!(cells < kMaxCells)) throw std::length_error("too many points for one pass over the data");
}

class Summation {
 public:
  Summation(const Observations& data, std::span<const Shape> shapes, double bandwidth,
            std::span<const double> points, double* sums)
      : data_(data),
        shapes_(shapes),
        longest_(*std::max_element(shapes.begin(), shapes.end(),
                                   [](auto& a, auto& b) { return a.terms < b.terms; })),
        bandwidth_(bandwidth),
        unit_(bandwidth * longest_.scale),
        points_(points),
        sums_(sums) {}

  void run() const {
    std::fill_n(sums_, shapes_.size() * points_.size(), 0.0);
    if (longest_.gaussian()) return gaussian();
    between(polynomial_edges(longest_, bandwidth_, points_), PowerSums::terms_for(longest_.terms));
  }

 private:
  void gaussian() const {
    const double box = gaussian_box_width(longest_, bandwidth_);
    const auto runs = gaussian_runs(data_, points_, longest_.gaussian_reach() * unit_, box);
    if (runs.empty()) return;
    double boxes = 0;
    for (const Run& run : runs) boxes += std::min((run.high - run.low) / box, 1e18);

    // Eight powers in narrow cells cost less per observation than sixteen in whole boxes, while
    // the cells fit the cache and are few beside the observations.
    const double narrow = std::ldexp(1.0, std::ilogb(unit_ / (longest_.terms > 2 ? 12 : 6)));
    const double narrow_cells = boxes * box / narrow;
    const bool use_narrow =
        narrow_cells < 4096 && 150 * narrow_cells < static_cast<double>(data_.values.size);
    const double width = use_narrow ? narrow : box;
    const std::size_t terms = use_narrow ? 8 : 16;

    const double low = runs.front().low, high = runs.back().high;
    if (!(std::max(-low, high) / width < 0x1p50)) return by_sorting();
    check_cell_count(boxes * box / width + static_cast<double>(runs.size()));
    if (runs.size() == 1) {
      const auto count = static_cast<std::size_t>(std::max((high - low) / width, 1.0));
      return evenly({low, width, count}, terms);
    }
    std::vector<double> edges;
    for (const Run& run : runs) {
      for (double edge = run.low; edge <= run.high; edge += width) {
        if (edges.empty() || edge > edges.back()) edges.push_back(edge);
      }
    }
    between(edges, terms, 1.5 * width);
  }

  void evenly(const EvenCells& cells, std::size_t terms) const {
    const PowerSums powers = bin_powers(data_.values, data_.weights, cells, unit_, terms);
    std::vector<double> anchors(cells.count);
    for (std::size_t i = 0; i < cells.count; ++i) {
      anchors[i] = cells.origin + (static_cast<double>(i) + 0.5) * cells.width;
    }
    sweep({anchors, nullptr, &powers, anchors.data()});
  }

  /// Cells wider than `widest` are gaps between runs, and are left out.
  void between(const std::vector<double>& edges, std::size_t terms,
               double widest = kInfinity) const {
    if (edges.size() < 2) return;
    check_cell_count(static_cast<double>(edges.size()));
    const UnevenCells cells(edges, data_.values);
    PowerSums powers = bin_powers(data_.values, data_.weights, cells, unit_, terms);
    for (std::size_t i = 0; i < cells.count; ++i) {
      if (edges[i + 1] - edges[i] > widest)
        std::fill_n(powers.slots() + (i + 1) * terms, terms, 0.0);
    }
    // A polynomial's windows are decided by the lower edge, which is sure to belong to its cell.
    const double* anchors = cells.anchors.data() + 1;
    sweep({{longest_.gaussian() ? anchors : edges.data(), cells.count}, nullptr, &powers, anchors});
  }

  /// For bandwidths so near the spacing of float64 that no lattice of cells exists there.
  void by_sorting() const {
    std::vector<std::pair<double, double>> rows;
    for (std::size_t i = 0; i < data_.values.size; ++i) {
      const double value = data_.values[i];
      if (std::isfinite(value)) rows.emplace_back(value, data_.weights ? data_.weights[i] : 1.0);
    }
    std::sort(rows.begin(), rows.end(), [](auto& a, auto& b) { return a.first < b.first; });
    std::vector<double> values, weights;
    for (const auto& [value, weight] : rows) {
      values.push_back(value);
      weights.push_back(weight);
    }
    sweep({values, weights.data()});
  }

  void sweep(const Sources& sources) const {
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      kernel_sums({sources, shapes_[i], bandwidth_, points_, sums_ + i * points_.size(), nullptr});
    }
  }

  const Observations& data_;
  std::span<const Shape> shapes_;
  const Shape& longest_;
  double bandwidth_, unit_;
  std::span<const double> points_;
  double* sums_;
};

}  // namespace

void binned_sums(const Observations& observations, std::span<const Shape> shapes, double bandwidth,
                 std::span<const double> points, double* sums) {
  Summation(observations, shapes, bandwidth, points, sums).run();
}

}  // namespace evidens::kde
