#include "kde/binned_sums.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "kde/layout.hpp"
#include "kde/nearby.hpp"
#include "kde/sweep.hpp"

namespace evidens::kde {
namespace {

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
    if (points_.empty()) return;
    longest_.gaussian() ? gaussian() : polynomial();
  }

 private:
  void polynomial() const {
    check_cell_count(4.0 * static_cast<double>(longest_.breaks.size() * points_.size()));
    std::optional<UnevenCells> cells = grid_cells(data_, longest_, bandwidth_, points_);
    if (!cells) {
      const std::vector<double> edges = crossings(data_, longest_, bandwidth_, points_);
      if (edges.size() < 2) return;
      cells.emplace(edges, data_.values);
    }
    const PowerSums powers = bin_powers(data_.values, data_.weights, *cells, unit_,
                                        PowerSums::terms_for(longest_.terms));
    // Windows are decided by a cell's lower edge, which is sure to belong to it.
    sweep({{cells->edges.data(), cells->count}, nullptr, &powers, cells->anchors.data() + 1});
  }

  void gaussian() const {
    if (shapes_.size() == 1 && nearby_sums(data_, longest_, bandwidth_, points_, sums_)) return;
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
    in_runs(runs, width, terms);
  }

  void evenly(const EvenCells& cells, std::size_t terms) const {
    const PowerSums powers = bin_powers(data_.values, data_.weights, cells, unit_, terms);
    std::vector<double> anchors(cells.count);
    for (std::size_t i = 0; i < cells.count; ++i) {
      anchors[i] = cells.origin + (static_cast<double>(i) + 0.5) * cells.width;
    }
    sweep({anchors, nullptr, &powers, anchors.data()});
  }

  void in_runs(const std::vector<Run>& runs, double width, std::size_t terms) const {
    std::vector<double> edges;
    for (const Run& run : runs) {
      for (double edge = run.low; edge <= run.high; edge += width) {
        if (edges.empty() || edge > edges.back()) edges.push_back(edge);
      }
    }
    if (edges.size() < 2) return;
    const UnevenCells cells(edges, data_.values);
    PowerSums powers = bin_powers(data_.values, data_.weights, cells, unit_, terms);
    for (std::size_t i = 0; i < cells.count; ++i) {
      const bool is_gap = edges[i + 1] - edges[i] > 1.5 * width;
      if (is_gap) std::fill_n(powers.slots() + (i + 1) * terms, terms, 0.0);
    }
    const double* anchors = cells.anchors.data() + 1;
    sweep({{anchors, cells.count}, nullptr, &powers, anchors});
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
