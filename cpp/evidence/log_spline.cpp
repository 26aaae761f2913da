#include "evidence/log_spline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "support/threads.hpp"

namespace evidens::evidence {
namespace {

using Vector = std::vector<double>;
using Four = std::array<double, 4>;

/// Holds in place the B-splines that no count does.
constexpr double kRidge = 1e-9;

/// The B-splines that are not zero at a point, from number `first` on (de Boor's recurrence).
struct Row {
  std::size_t first;
  Four values{1};

  Row(Values knots, double x) {
    first = std::upper_bound(knots.begin() + 4, knots.end() - 4, x) - (knots.begin() + 4);
    for (std::size_t degree = 1; degree < 4; ++degree) {
      for (std::size_t k = degree; k-- > 0;) {
        const double left = knots[first + 4 + k - degree], right = knots[first + 4 + k];
        const double rising = values[k] * ((x - left) / (right - left));
        values[k + 1] += rising;
        values[k] -= rising;
      }
    }
  }

  double dot(const Vector& coefficients) const {
    return std::inner_product(values.begin(), values.end(), &coefficients[first], 0.0);
  }
};

/// Solves B' W B x = B' r by its L D L' factors, and returns x' B' r.
double solve(const std::vector<Row>& rows, const Vector& weights, const Vector& residuals,
             Vector& x) {
  std::vector<Four> band(x.size(), {kRidge});
  std::ranges::fill(x, 0);
  for (std::size_t cell = 0; cell < rows.size(); ++cell) {
    const auto [first, values] = rows[cell];
    for (std::size_t j = 0; j < 4; ++j) {
      x[first + j] += values[j] * residuals[cell];
      for (std::size_t k = j; k < 4; ++k)
        band[first + j][k - j] += weights[cell] * values[j] * values[k];
    }
  }
  double gain = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    band[i][0] = std::max(band[i][0], kRidge);
    gain += x[i] * x[i] / band[i][0];
    for (std::size_t j = 1; j < 4 && i + j < x.size(); ++j) {
      const double factor = band[i][j] / band[i][0];
      for (std::size_t k = j; k < 4; ++k) band[i + j][k - j] -= factor * band[i][k];
      x[i + j] -= factor * x[i];
    }
  }
  for (std::size_t i = x.size(); i-- > 0;) {
    for (std::size_t j = 1; j < 4 && i + j < x.size(); ++j) x[i] -= band[i][j] * x[i + j];
    x[i] /= band[i][0];
  }
  return gain;
}

double misfit(Values counts, Values expected) {
  double total = 0;
  for (std::size_t quarter = 0, cell = 0; quarter < 4; ++quarter) {
    double seen = 1e-300, fitted = 1e-300;
    for (; cell < (quarter + 1) * counts.size() / 4; ++cell) {
      seen += counts[cell];
      fitted += expected[cell];
    }
    total += seen * (std::log(seen) - std::log(fitted) - 1) + fitted;
  }
  return total;
}

/// Counts the edges up to a value. A table of even steps leaves only a few to search.
class Guide {
 public:
  Guide(Values edges, std::size_t steps)
      : edges_(edges),
        steps_(steps),
        scale_(steps / std::abs(edges.end()[-2] - edges[1])),
        starts_(steps + 2) {
    for (const double edge : edges) ++starts_[step(edge) + 1];
    window_ = std::ranges::max(starts_);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (auto& start : starts_) start = std::min<std::size_t>(start, edges.size() - window_);
  }

  std::size_t rank(double x) const {
    std::size_t found = starts_[step(x)];
    for (std::size_t count = window_ + 1; count > 1; count -= count / 2) {
      found += (edges_[found + count / 2 - 1] <= x) * (count / 2);
    }
    return found;
  }

 private:
  /// NaN gives 0.
  int step(double x) const { return std::min(std::max(0.0, (x - edges_[1]) * scale_), steps_); }

  Values edges_;
  double steps_, scale_;
  std::vector<std::uint32_t> starts_;
  std::size_t window_;
};

}  // namespace

Vector cell_sums(const Column& values, const Column& weights, Values edges) {
  constexpr std::size_t kBlock = 1024;
  const Guide guide(edges, std::min<std::size_t>(values.size / 4 + 1, 1 << 14));
  std::vector<Vector> parts(values.size < 1 << 17 ? 1 : 8, Vector(2 * edges.size() + 2));
  parallel_for(parts.size(), threads_for(3.0 * values.size), [&](std::size_t part, int) {
    double value_buffer[kBlock], weight_buffer[kBlock];
    double* const sums = parts[part].data();
    for (std::size_t at = part * kBlock; at < values.size; at += parts.size() * kBlock) {
      const std::size_t size = std::min(kBlock, values.size - at);
      const double* x = values.read(at, size, value_buffer);
      const double* w = weights ? weights.read(at, size, weight_buffer) : nullptr;
      for (std::size_t i = 0; i < size; ++i) {
        double* const pair = sums + 2 * guide.rank(x[i]);
        const double weight = w ? w[i] : 1;
        pair[0] += weight;
        pair[1] += weight * weight;
      }
      checkpoint();
    }
  });
  for (std::size_t part = 1; part < parts.size(); ++part) {
    std::ranges::transform(parts[0], parts[part], parts[0].begin(), std::plus{});
  }
  return {parts[0].begin() + 2, parts[0].end() - 2};
}

void spline_basis(Values knots, Values points, std::span<double> basis) {
  std::ranges::fill(basis, 0);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Row row(knots, points[i]);
    std::ranges::copy(row.values, &basis[i * (knots.size() - 4) + row.first]);
  }
}

LogSpline fit_log_spline(Values edges, std::span<const std::size_t> breaks, Values counts,
                         Values offsets, Values start) {
  const std::size_t cells = counts.size(), size = breaks.size() + 2;
  Vector knots(3, edges.front()), expected(cells, 1), residuals(cells), step(size);
  for (const std::size_t edge : breaks) knots.push_back(edges[edge]);
  knots.resize(size + 4, edges.back());
  std::vector<Row> rows;
  for (std::size_t i = 0; i < cells; ++i) {
    rows.emplace_back(knots, edges[i] / 2 + edges[i + 1] / 2);
    residuals[i] = start[i] - offsets[i];
  }
  LogSpline fit{Vector(size), Vector(cells), {}, 0};
  const auto move = [&](const Vector& from, double length) {
    for (std::size_t k = 0; k < size; ++k) fit.coefficients[k] = from[k] + length * step[k];
    fit.deviance = 0;
    for (std::size_t i = 0; i < cells; ++i) {
      fit.predictor[i] = offsets[i] + rows[i].dot(fit.coefficients);
      expected[i] = std::exp(fit.predictor[i]);
      residuals[i] = counts[i] - expected[i];
      fit.deviance += 2 * (expected[i] - counts[i] * fit.predictor[i]);
    }
  };
  solve(rows, expected, residuals, step);
  move(fit.coefficients, 1);
  for (int turn = 0; turn < 200 && solve(rows, expected, residuals, step) >= 1e-3; ++turn) {
    const Vector from = fit.coefficients;
    const double before = fit.deviance;
    for (double length = 1; length > 1e-18 && !(fit.deviance < before); length /= 2)
      move(from, length);
    if (!(fit.deviance < before)) break;
  }
  for (std::size_t k = 0; k + 1 < breaks.size(); ++k) {
    const std::size_t length = breaks[k + 1] - breaks[k];
    fit.misfits.push_back(
        misfit(counts.subspan(breaks[k], length), Values(expected).subspan(breaks[k], length)));
  }
  return fit;
}

}  // namespace evidens::evidence
