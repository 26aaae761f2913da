#pragma once

#include <functional>
#include <map>

#include "bandwidth/nodes.hpp"

namespace evidens::bandwidth {

/// How finely a spectrum resolves the shapes that it will be asked to sum.
struct Precision {
  /// A bandwidth spans between this many cells and twice as many.
  double cells;
  /// The shapes are negligible beyond this many bandwidths.
  double reach;
  /// Whether they are polynomial pieces; if not, they are Gaussian.
  bool compact = false;
};

/// The distribution of the distances between pairs of observations, at every scale.
///
/// Each scale bins the points linearly in cells of width 2^k, keeping only occupied cells, and
/// holds their autocorrelation. A sum over all pairs then costs O(cells per bandwidth), whatever
/// the sample's size. The blur of binning is undone to second order. A scale is built when first
/// used, from a finer one if there is any, so scan bandwidths upwards.
class Spectrum {
 public:
  /// `own` is the pair mass to leave out at each point, or empty. `points` must outlive this.
  Spectrum(const Points& points, std::span<const double> own, const Domain& domain,
           double resolution, Precision precision);

  /// The sum over pairs, and over their images beyond the domain's ends, of
  /// m_i m_j S((x_i - x_j) / h) / h, for an even shape. A compact one must have unit mass.
  double sum(const kde::Shape& shape, double h);

  /// The mass of pairs within 2 h.
  double nearby(double h);

  /// The sum of m_i term(depth_i) over the points within `reach` of an end, where depth is the
  /// distance from it. `term` must be smooth over a quarter of `h`, a little past the end too.
  double sum_from(double end, double h, double reach, const std::function<double(double)>& term);

 private:
  int level_of(double h) const;
  /// Valid until the next call if the domain is open.
  const Points& cells_at(int level);
  const std::vector<double>& lags_at(int level);
  void add_pairs(const Points& left, const Points& right, std::vector<double>& lags);

  const Points& points_;
  double own_;
  /// The few points, if any, that hold much of `own_`, with their parts of it.
  Points heavy_;
  Domain domain_;
  int finest_level_;
  Precision precision_;
  std::map<int, Points> cells_;
  /// The latest cells, which may not be worth keeping.
  Points passing_;
  std::map<int, std::vector<double>> lags_;
  std::vector<double> scratch_;
};

/// Calls `visit` on each mirrored or shifted copy of the points, cut to those that come within
/// `reach` of the domain.
void for_each_image(const Points& points, const Domain& domain, double reach,
                    const std::function<void(const Points&)>& visit);

/// Occupied cells in order: whole-numbered positions, and masses.
struct CellView {
  const double *index, *mass;
  std::size_t size;
};

/// Shares each mass between the whole numbers either side of x * scale. The outputs hold
/// `capacity` entries, and the masses are added to. Returns the number used.
template <Isa>
std::size_t bin_linearly(const CellView& points, double scale, double* index, double* mass,
                         std::size_t capacity);

/// Longest stretch of cells that `correlate` lays out at once, and the multiple of its lags.
constexpr std::size_t kStretch = 1024, kLagMultiple = 16;

/// Adds m_i m_j to the lag between them, for each cell j of `right` at or past a cell i of `left`.
/// `scratch` holds 2 kStretch + `count` numbers.
template <Isa>
void correlate(const CellView& left, const CellView& right, double* lags, std::size_t count,
               double* scratch);

/// sum_l lags[l] S(l * step) for a Gaussian shape.
template <Isa>
double gaussian_lag_sum(const double* lags, std::size_t count, double step, const double* hermite,
                        std::size_t terms);

}  // namespace evidens::bandwidth
