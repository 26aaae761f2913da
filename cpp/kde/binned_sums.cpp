#include "kde/binned_sums.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "kde/gaussian_cells.hpp"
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
    const double width = gaussian_cell_width(longest_, unit_);
    const auto runs = lattice_runs(data_, points_, longest_.gaussian_reach() * unit_, width);
    if (!runs) return by_sorting();
    if (runs->empty()) return;
    const PowerSums powers = bin_runs(*runs, width);
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      gaussian_cell_sums({powers, *runs, shapes_[i], unit_, points_, sums_ + i * points_.size()});
    }
  }

  /// The runs' cells in order, with one for each gap between them.
  PowerSums bin_runs(const std::vector<Run>& runs, double width) const {
    const auto bin = [&](const auto& cells) {
      return bin_powers(data_.values, data_.weights, cells, width, kGaussianCellTerms);
    };
    const std::size_t count = runs.back().first_cell + runs.back().cells.count;
    check_cell_count(static_cast<double>(count));
    if (runs.size() == 1) return bin(runs.front().cells);
    std::vector<double> edges;
    edges.reserve(count + 1);
    for (const Run& run : runs) {
      for (std::size_t i = 0; i <= run.cells.count; ++i) {
        edges.push_back(run.cells.origin + static_cast<double>(i) * width);
      }
    }
    return bin(UnevenCells(edges, data_.values));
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
