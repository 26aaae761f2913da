#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "support/column.hpp"

namespace evidens::multivariate {

constexpr std::size_t kMaxLatticeAxes = 3, kMaxOrder = 12;

/// An even lattice in up to three dimensions, which may lie at an angle to the data's axes.
/// A point x falls at c = transform (x - origin) + offset, and touches the `order` nodes from
/// floor(c) on along each axis, with weights that are polynomials in t = c - floor(c) - 1/2.
struct Lattice {
  std::size_t dimensions;
  /// 4, 6 or 12.
  std::size_t order;
  std::size_t shape[kMaxLatticeAxes];
  double origin[kMaxLatticeAxes];
  double transform[kMaxLatticeAxes][kMaxLatticeAxes];
  double offset[kMaxLatticeAxes];
  /// Whether floor(c) is taken modulo shape - order + 1, so that no point falls outside.
  bool wrap;
  /// Node j has weight sum_k terms[k][j] t^k. The weights at -t are those at t in reverse.
  double terms[kMaxOrder][kMaxOrder];
};

/// Overwrites `nodes` with the spread weights of the rows, and returns the rows that fall outside.
/// O(n order^d), with no copy of the data.
std::vector<std::size_t> spread(const Lattice& lattice, std::span<const Column> columns,
                                const Column& weights, std::span<double> nodes);

/// The weighted sum of the nodes that each point touches; 0 if negative or outside the lattice.
void gather(const Lattice& lattice, const double* nodes, std::span<const Column> columns,
            double* to);

/// The same for the points in [begin, end), on this thread. In one dimension it can read several
/// `copies` of the lattice at once: their nodes follow one another, and so do their values.
void gather_range(const Lattice& lattice, const double* nodes, const Column* columns,
                  std::size_t begin, std::size_t end, double* to, std::size_t copies = 1);

/// The vector code takes rows in blocks of at most this many.
constexpr std::size_t kLatticeBlock = 256;

/// Adds a block to `nodes`. Lists the rows that fall outside in `strays`, and returns their count.
template <Isa>
std::size_t spread_block(const Lattice& lattice, const Column* columns, const Column& weights,
                         std::size_t begin, std::size_t count, double* nodes, std::size_t* strays);

template <Isa>
void gather_block(const Lattice& lattice, const double* nodes, const Column* columns,
                  std::size_t begin, std::size_t count, double* to, std::size_t copies);

/// to[x] = sum over k < count of taps[k] from[k stride + x], for x < width.
template <Isa>
void filter_line(const double* from, std::size_t stride, const double* taps, std::size_t count,
                 std::size_t width, double* to);

}  // namespace evidens::multivariate
