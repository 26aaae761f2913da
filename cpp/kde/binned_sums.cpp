#include "kde/binned_sums.hpp"

#include <algorithm>
#include <vector>

#include "kde/gaussian_cells.hpp"
#include "kde/layout.hpp"
#include "kde/nearby.hpp"
#include "kde/sweep.hpp"
#include "support/sort.hpp"

namespace evidens::kde {
namespace {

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

  bool run() {
    std::fill_n(sums_, shapes_.size() * points_.size(), 0.0);
    if (points_.empty()) return false;
    if (longest_.gaussian()) {
      gaussian();
    } else {
      polynomial();
    }
    return proved_finite_;
  }

 private:
  void polynomial() {
    if (data_.values.size < points_.size()) return by_sorting();
    if (4 * longest_.breaks.size() * points_.size() >= kMaxCells) return by_sorting();
    std::optional<UnevenCells> cells = grid_cells(data_, longest_, bandwidth_, points_);
    if (!cells) {
      const std::vector<double> edges = crossings(data_, longest_, bandwidth_, points_);
      if (edges.size() < 2) return;
      cells.emplace(edges, data_.values);
    }
    const PowerSums powers = bin_powers(data_.values, data_.weights, *cells, unit_,
                                        PowerSums::terms_for(longest_.terms));
    proved_finite_ = powers.has_finite_ends();
    // Windows are decided by a cell's lower edge, which is sure to belong to it.
    sweep({{cells->edges.data(), cells->count}, nullptr, &powers, cells->anchors.data() + 1});
  }

  void gaussian() {
    if (shapes_.size() == 1 && nearby_sums(data_, longest_, bandwidth_, points_, sums_)) return;
    const double width = gaussian_cell_width(longest_, unit_);
    const auto runs = lattice_runs(data_, points_, longest_.gaussian_reach() * unit_, width);
    if (!runs) return by_sorting();
    if (runs->empty()) return;
    const std::size_t cells = runs->back().first_cell + runs->back().cells.count;
    if (cells > std::min(data_.values.size + 2048, kMaxCells)) return by_sorting();
    const PowerSums powers = bin_runs(*runs, width);
    proved_finite_ = powers.has_finite_ends();
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      gaussian_cell_sums({powers, *runs, shapes_[i], unit_, points_, sums_ + i * points_.size()});
    }
  }

  /// The runs' cells in order, with one for each gap between them.
  PowerSums bin_runs(const std::vector<Run>& runs, double width) const {
    const auto bin = [&](const auto& cells) {
      return bin_powers(data_.values, data_.weights, cells, width, kGaussianCellTerms);
    };
    if (runs.size() == 1) return bin(runs.front().cells);
    std::vector<double> edges;
    for (const Run& run : runs) {
      for (std::size_t i = 0; i <= run.cells.count; ++i) {
        edges.push_back(run.cells.origin + static_cast<double>(i) * width);
      }
    }
    return bin(UnevenCells(edges, data_.values));
  }

  /// For cells that would outnumber the observations, or that float64 is too coarse to hold.
  void by_sorting() const {
    std::vector<double> values(data_.values.size), weights(data_.weights.size);
    sort_pairs(data_.values, data_.weights, values.data(), weights.data());
    sweep({values, data_.weights ? weights.data() : nullptr});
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
  bool proved_finite_ = false;
};

}  // namespace

bool binned_sums(const Observations& observations, std::span<const Shape> shapes, double bandwidth,
                 std::span<const double> points, double* sums) {
  return Summation(observations, shapes, bandwidth, points, sums).run();
}

}  // namespace evidens::kde
