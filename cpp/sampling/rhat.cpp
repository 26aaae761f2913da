#include "sampling/rhat.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/threads.hpp"

namespace evidens::sampling {
namespace {

/// Columns that one task takes.
constexpr std::size_t kBand = 256;
using Band = std::array<double, kBand>;

/// Some columns of the stretches, each `length` rows that lie `row_step` numbers apart.
struct Stretches {
  std::vector<const double*> starts;
  std::size_t length, row_step, width;
};

/// A centre and a scale for each column, from four rows a stretch, so that no square overflows.
void standardise(const Stretches& all, Band& centre, Band& scale) {
  const double* const origin = all.starts[0];
  Band offsets{}, reach{};
  for (const double* start : all.starts) {
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
      const double* row = start + quarter * all.length / 4 * all.row_step;
      for (std::size_t i = 0; i < all.width; ++i) {
        offsets[i] += row[i] - origin[i];
        reach[i] = std::max(reach[i], std::abs(row[i] - origin[i]));
      }
    }
  }
  for (std::size_t i = 0; i < all.width; ++i) {
    centre[i] = origin[i] + offsets[i] / (4.0 * all.starts.size());
    scale[i] = reach[i] > 1e-307 ? 1 / reach[i] : 1;
  }
}

/// Sums over the stretches, of one quantity's mean in each.
struct Means {
  double sum = 0, squares = 0;

  void add(double mean) {
    sum += mean;
    squares += mean * mean;
  }

  /// The variance between means over that within stretches, given the summed mean squares.
  double ratio(double mean_squares, double count, double length) const {
    const double between = std::max(squares - sum * sum / count, 0.0) / (count - 1);
    return between / (std::max(mean_squares - squares, 0.0) / count * length / (length - 1));
  }
};

void rhat_of_band(const Stretches& all, double* rhat) {
  Band centre, scale, mean_squares{};
  standardise(all, centre, scale);
  std::array<Means, kBand> plain_means, absolute_means;
  const double length = all.length, count = all.starts.size();
  for (const double* start : all.starts) {
    Band plain{}, absolute{}, squared{};
    for (std::size_t k = 0; k < all.length; ++k) {
      const double* row = start + k * all.row_step;
      for (std::size_t i = 0; i < all.width; ++i) {
        const double x = (row[i] - centre[i]) * scale[i];
        plain[i] += x;
        absolute[i] += std::abs(x);
        squared[i] += x * x;
      }
    }
    for (std::size_t i = 0; i < all.width; ++i) {
      plain_means[i].add(plain[i] / length);
      absolute_means[i].add(absolute[i] / length);
      mean_squares[i] += squared[i] / length;
    }
    checkpoint();
  }
  for (std::size_t i = 0; i < all.width; ++i) {
    const double ratio = std::fmax(plain_means[i].ratio(mean_squares[i], count, length),
                                   absolute_means[i].ratio(mean_squares[i], count, length));
    rhat[i] = std::sqrt((length - 1) / length + ratio);
  }
}

}  // namespace

void split_rhat(Values draws, std::size_t chains, std::size_t pieces, std::size_t every,
                std::span<double> rhat) {
  const std::size_t columns = rhat.size(), count = draws.size() / columns / chains;
  const std::size_t span = count / pieces;
  const int threads = threads_for(0.7 * draws.size() / every);
  parallel_pieces(columns, kBand, threads, [&](std::size_t first, std::size_t end) {
    Stretches all{{}, span / every, every * columns, end - first};
    for (std::size_t k = 0; k < chains * pieces; ++k) {
      all.starts.push_back(&draws[(k / pieces * count + k % pieces * span) * columns + first]);
    }
    rhat_of_band(all, &rhat[first]);
  });
}

}  // namespace evidens::sampling
