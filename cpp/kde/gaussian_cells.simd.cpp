#include "kde/gaussian_cells.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "support/interrupt.hpp"
#include "support/simd.hpp"

namespace evidens::kde {
namespace {

using Index = std::ptrdiff_t;

constexpr std::size_t kTerms = kGaussianCellTerms, kParts = kTerms / kLanes;
using Polynomial = std::array<Batch, kParts>;

/// Sums that are formed side by side, to keep the multipliers busy.
constexpr Index kAbreast = 4;
/// Cells within reach on one side, for the shape with the most terms.
constexpr Index kMaxReach = 96;
constexpr Index kRing = 256;
static_assert(kRing >= 2 * (kMaxReach + 2 * kAbreast));

/// The Chebyshev points of [-1/2, 1/2].
constexpr double kChebyshev[kTerms] = {
    -0.49039264020161522, -0.41573480615127262, -0.27778511650980111, -0.09754516100806413,
    0.09754516100806413,  0.27778511650980111,  0.41573480615127262,  0.49039264020161522};

/// Row j holds the polynomial that is 1 at Chebyshev point j and 0 at the others.
constexpr auto kLagrange = [] {
  std::array<std::array<double, kTerms>, kTerms> rows{};
  for (std::size_t j = 0; j < kTerms; ++j) {
    rows[j][0] = 1;
    for (std::size_t other = 0; other < kTerms; ++other) {
      if (other == j) continue;
      for (std::size_t k = kTerms; k-- > 0;) {
        rows[j][k] = ((k ? rows[j][k - 1] : 0) - kChebyshev[other] * rows[j][k]) /
                     (kChebyshev[j] - kChebyshev[other]);
      }
    }
  }
  return rows;
}();

/// Value initialisation would go through memory.
[[gnu::always_inline]] inline std::array<Polynomial, kAbreast> zero_sums() {
  std::array<Polynomial, kAbreast> sums;
  for (Polynomial& sum : sums) sum.fill(Batch(0.0));
  return sums;
}

[[gnu::always_inline]] inline void add_multiple(Polynomial& sum, double factor,
                                                const double* terms) {
  for (std::size_t part = 0; part < kParts; ++part) {
    sum[part] = xsimd::fma(Batch(factor), load(terms + part * kLanes), sum[part]);
  }
}

void store_terms(double* to, const Polynomial& polynomial) {
  for (std::size_t part = 0; part < kParts; ++part) store(to + part * kLanes, polynomial[part]);
}

/// A polynomial in the offset within a cell, for each distance from a node to that cell.
class Stencil {
 public:
  double* operator[](Index distance) { return rows_[distance + kMaxReach + kAbreast]; }

  /// From the values at the Chebyshev points, for each distance from -reach to reach.
  void interpolate(const double* values, Index reach) {
    for (Index distance = -reach; distance <= reach; ++distance, values += kTerms) {
      Polynomial sum{};
      for (std::size_t j = 0; j < kTerms; ++j) add_multiple(sum, values[j], kLagrange[j].data());
      store_terms((*this)[distance], sum);
    }
    // Sums formed side by side read a few rows more.
    for (Index distance = reach + 1; distance < reach + kAbreast; ++distance) {
      store_terms((*this)[distance], {});
      store_terms((*this)[-distance], {});
    }
  }

 private:
  alignas(64) double rows_[2 * (kMaxReach + kAbreast)][kTerms];
};

class Transform {
 public:
  explicit Transform(const GaussianCellTask& task) : task_(task) {
    const Shape& shape = task.shape;
    // Each half is a standard normal density of sqrt(2) v, which scales the derivatives too.
    const double step = std::numbers::sqrt2 * (task.runs.front().cells.width / task.unit);
    double coefficients[kMaxTerms], factor = std::numbers::sqrt2 * step;
    for (std::size_t r = 0; r < shape.terms; ++r, factor *= std::numbers::sqrt2) {
      coefficients[r] = factor * shape.table[r];
    }
    const Shape half{{}, {coefficients, shape.terms}, shape.terms};
    reach_ = std::min(static_cast<Index>((shape.gaussian_reach() - 1.2) / step) + 1, kMaxReach);
    double plain[(2 * kMaxReach + 1) * kTerms], shaped[(2 * kMaxReach + 1) * kTerms];
    const std::size_t count = (2 * reach_ + 1) * kTerms;
    const auto argument = [&](std::size_t i) {
      const auto distance = static_cast<double>(static_cast<Index>(i / kTerms) - reach_);
      return (load(kChebyshev + i % kTerms) + distance) * step;
    };
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Batch v = argument(i);
      store(plain + i, kNormalPeak * xsimd::exp(-0.5 * v * v));
    }
    for (std::size_t i = 0; i < count; i += kLanes) {
      Batch value;
      half.gaussian_derivatives(argument(i), load(plain + i), 1, &value);
      store(shaped + i, value);
    }
    spread_.interpolate(plain, reach_);
    gather_.interpolate(shaped, reach_);
  }

  void run(const Run& run, std::size_t begin, std::size_t end) {
    const EvenCells& cells = run.cells;
    const double per_width = 1 / cells.width, limit = static_cast<double>(cells.count + kRing);
    Index next_node = std::numeric_limits<Index>::min();
    for (std::size_t blocks = 1; begin < end; ++blocks) {
      if (blocks % 4096 == 0) checkpoint();
      const double position = std::floor((task_.points[begin] - cells.origin) * per_width);
      const auto first = static_cast<Index>(std::abs(position) < limit ? position : limit);
      for (next_node = std::max(next_node, first - reach_); next_node < first + kAbreast + reach_;
           next_node += kAbreast) {
        spread(run, next_node);
      }
      double terms[kAbreast][kTerms];
      gather(first, terms);
      const std::size_t start = begin;
      for (Index i = 0; i < kAbreast; ++i) {
        const double anchor =
            cells.origin + (position + 0.5 + static_cast<double>(i)) * cells.width;
        begin = evaluate(terms[i], anchor, per_width, begin, end);
      }
      begin = std::max(begin, start + 1);  // even if another thread has edited the points
    }
  }

 private:
  /// Fills kAbreast nodes from `first` on.
  void spread(const Run& run, Index first) {
    const double* powers = task_.powers.cell(run.first_cell);
    const Index stop = std::min(first + reach_ + kAbreast, static_cast<Index>(run.cells.count));
    auto sums = zero_sums();
    for (Index cell = std::max<Index>(first - reach_, 0); cell < stop; ++cell) {
      for (std::size_t part = 0; part < kParts; ++part) {
        const Batch power = load(powers + cell * kTerms + part * kLanes);
        for (Index i = 0; i < kAbreast; ++i) {
          const Batch weight = load(spread_[cell - first - i] + part * kLanes);
          sums[i][part] = xsimd::fma(power, weight, sums[i][part]);
        }
      }
    }
    for (Index i = 0; i < kAbreast; ++i) {
      for (std::size_t part = 1; part < kParts; ++part) sums[i][0] += sums[i][part];
      double* node = &nodes_[(first + i) & (kRing - 1)];
      node[0] = node[kRing] = xsimd::reduce_add(sums[i][0]);
    }
  }

  /// The sum as a polynomial in each of kAbreast cells from `first` on.
  void gather(Index first, double (*terms)[kTerms]) {
    const double* nodes = &nodes_[(first - reach_) & (kRing - 1)];
    auto sums = zero_sums();
    for (Index node = 0; node <= 2 * reach_; ++node) {
      for (Index i = 0; i < kAbreast; ++i) {
        add_multiple(sums[i], nodes[node + i], gather_[reach_ - node]);
      }
    }
    for (Index i = 0; i < kAbreast; ++i) store_terms(terms[i], sums[i]);
  }

  /// Writes the sums of one cell's points, and returns the first point past it. It may write a few
  /// more, which the next cells then write again.
  std::size_t evaluate(const double* terms, double anchor, double per_width, std::size_t begin,
                       std::size_t end) const {
    for (std::size_t at = begin;; at += kLanes) {
      const double* points = task_.points.data() + at;
      const bool is_whole = at + kLanes <= end;
      const Batch t =
          ((is_whole ? load(points) : load_first(points, end - at)) - anchor) * per_width;
      const Batch square = t * t;
      Batch sum = t * terms[kTerms - 1] + terms[kTerms - 2];
      for (std::size_t k = kTerms - 2; k > 0; k -= 2) {
        sum = sum * square + (t * terms[k - 1] + terms[k - 2]);
      }
      if (is_whole) {
        store(task_.sums + at, sum);
      } else {
        store_first(task_.sums + at, end - at, sum);
      }
      // The margin takes in a first point that rounding has put in the cell before its own.
      const std::size_t inside = std::countr_one((t <= 0.5001).mask());
      if (inside < kLanes || !is_whole) return std::min(at + inside, end);
    }
  }

  const GaussianCellTask& task_;
  Index reach_;
  Stencil spread_, gather_;
  /// The latest nodes, each held twice so that any window of them is contiguous.
  double nodes_[2 * kRing];
};

}  // namespace

template <>
void spread_and_gather<kIsa>(const GaussianCellTask& task, std::size_t begin, std::size_t end) {
  Transform transform(task);
  for (const Run& run : task.runs) {
    checkpoint();
    transform.run(run, std::max(begin, run.begin), std::min(end, run.end));
  }
}

}  // namespace evidens::kde
