#include "groups/sums.hpp"

#include <algorithm>
#include <vector>

namespace evidens::groups {
namespace {

/// Setting up cells takes as long as this many terms, and each bandwidth that they span this many.
constexpr double kTermsToStart = 1000, kTermsPerBandwidth = 15;
/// The bulk extends this many bandwidths either way from a typical row.
constexpr double kBulk = 50;
/// Longer groups are not worth splitting.
constexpr std::size_t kMostSplitRows = 20000;

class Summation {
 public:
  Summation(const kde::Shape& shape, double h, double total_weight, std::span<const double> points,
            double* sums)
      : shape_(shape),
        h_(h),
        reach_(1.01 * h * shape.scale * (shape.gaussian() ? shape.gaussian_reach() : 1)),
        per_weight_(1 / total_weight),
        points_(points),
        sums_(sums) {}

  void run(const kde::Observations& rows) const {
    std::fill_n(sums_, points_.size(), 0.0);
    const std::size_t size = rows.values.size;
    const double a = rows.values[0], b = rows.values[size / 2], c = rows.values[size - 1];
    const double typical = std::max(std::min(a, b), std::min(std::max(a, b), c));
    const double span = (rows.high - rows.low) / h_;
    // Finding a row's points takes about as long as 20 terms.
    const double terms_per_row = 20.0 + near(typical, typical).size();
    const auto rows_worth = [&](double bandwidths) {
      return (kTermsToStart + kTermsPerBandwidth * bandwidths) / terms_per_row;
    };
    if (size < rows_worth(std::min(span, 1000.0))) {
      for (std::size_t row = 0; row < size; ++row) add_terms(rows, row);
      return;
    }
    const bool has_tails = span > 4 * kBulk && size <= kMostSplitRows;
    if (!has_tails || !split(rows, typical, std::min(size / 4.0, rows_worth(span)))) bin(rows);
  }

 private:
  /// The points within reach of some value from `low` to `high`.
  std::span<const double> near(double low, double high) const {
    const auto first = std::lower_bound(points_.begin(), points_.end(), low - reach_);
    return {first, std::upper_bound(first, points_.end(), high + reach_)};
  }

  double* sums_at(std::span<const double> points) const {
    return sums_ + (points.data() - points_.data());
  }

  /// Overwrites the sums in reach, so it must come first.
  void bin(const kde::Observations& rows) const {
    const auto points = near(rows.low, rows.high);
    const std::span sums(sums_at(points), points.size());
    kde::binned_sums(rows, {&shape_, 1}, h_, points, sums.data());
    const double per_unit = 1 / h_;
    for (double& sum : sums) sum = sum * per_weight_ * per_unit;
  }

  void add_terms(const kde::Observations& rows, std::size_t row) const {
    constexpr std::size_t kBlock = 256;
    double u[kBlock], terms[kBlock];
    const double value = rows.values[row];
    const double height = (rows.weights ? rows.weights[row] : 1) * per_weight_ / h_;
    for (auto points = near(value, value); !points.empty();) {
      const std::size_t count = std::min(points.size(), kBlock);
      for (std::size_t j = 0; j < count; ++j) u[j] = (points[j] - value) / h_;
      EVIDENS_DISPATCH(kde::shape_values)(shape_, {u, count}, terms);
      double* sums = sums_at(points);
      for (std::size_t j = 0; j < count; ++j) sums[j] += height * terms[j];
      points = points.subspan(count);
    }
  }

  /// Bins the bulk and adds the rest. Does nothing, and says so, if the rest is too many.
  bool split(const kde::Observations& rows, double typical, double most_strays) const {
    const double low = std::max(typical - kBulk * h_, rows.low);
    const double high = std::min(typical + kBulk * h_, rows.high);
    std::vector<double> values, weights;
    std::vector<std::size_t> strays;
    values.reserve(rows.values.size);
    for (std::size_t row = 0; row < rows.values.size; ++row) {
      if (const double value = rows.values[row]; value >= low && value <= high) {
        values.push_back(value);
        if (rows.weights) weights.push_back(rows.weights[row]);
      } else {
        strays.push_back(row);
        if (strays.size() > most_strays) return false;
      }
    }
    const Column own = rows.weights ? Column::of(weights.data(), weights.size()) : Column{};
    bin({Column::of(values.data(), values.size()), own, low, high});
    for (const std::size_t row : strays) add_terms(rows, row);
    return true;
  }

  const kde::Shape& shape_;
  double h_, reach_, per_weight_;
  std::span<const double> points_;
  double* sums_;
};

}  // namespace

void group_sums(const kde::Observations& rows, const kde::Shape& shape, double h,
                double total_weight, std::span<const double> points, double* sums) {
  Summation(shape, h, total_weight, points, sums).run(rows);
}

}  // namespace evidens::groups
