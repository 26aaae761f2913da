#include "multivariate/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>

#include "multivariate/accumulate.hpp"
#include "support/threads.hpp"

namespace evidens::multivariate {
namespace {

constexpr std::size_t kTaskRows = 16 * kLatticeBlock;

double nanoseconds_per_row(const Lattice& lattice) {
  return 2 + 0.15 * std::pow(lattice.order, lattice.dimensions);
}

std::size_t product(std::span<const std::size_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies());
}

void convolve_axis(const double* from, std::span<const std::size_t> shape, std::size_t axis,
                   std::span<const double> taps, double* to) {
  const std::size_t outer = product(shape.first(axis)), inner = product(shape.subspan(axis + 1));
  const std::size_t length = shape[axis], extra = taps.size() - 1, grown = length + extra;
  const int threads = threads_for(0.08 * outer * inner * length * taps.size());
  const auto filter = EVIDENS_DISPATCH(filter_line);
  if (inner == 1) {
    return parallel_ranges(outer, threads, [&](std::size_t begin, std::size_t end, int) {
      std::vector<double> padded(grown + extra);
      for (std::size_t line = begin; line < end; ++line) {
        std::copy_n(from + line * length, length, padded.data() + extra);
        filter(padded.data(), 1, taps.data(), taps.size(), grown, to + line * grown);
      }
    });
  }
  // Strips are narrow enough for the lines under the taps to stay in the first-level cache.
  constexpr std::size_t kStrip = 64;
  const std::size_t strips = std::max<std::size_t>(inner / kStrip, 1);
  parallel_for(outer * strips, threads, [&](std::size_t task, int) {
    const std::size_t slab = task / strips, strip = task % strips, start = strip * kStrip;
    const std::size_t width = strip + 1 == strips ? inner - start : kStrip;
    for (std::size_t i = 0; i < grown; ++i) {
      const std::size_t first = i > extra ? i - extra : 0, last = std::min(i, length - 1);
      filter(from + (slab * length + first) * inner + start, inner, &taps[first + extra - i],
             last - first + 1, width, to + (slab * grown + i) * inner + start);
    }
  });
}

}  // namespace

std::vector<std::size_t> spread(const Lattice& lattice, std::span<const Column> columns,
                                const Column& weights, std::span<double> nodes) {
  std::vector<std::vector<std::size_t>> strays(max_threads());
  accumulate(columns[0].size, kLatticeBlock, nanoseconds_per_row(lattice), nodes,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               std::size_t outside[kLatticeBlock];
               const std::size_t found = EVIDENS_DISPATCH(spread_block)(
                   lattice, columns.data(), weights, begin, count, target, outside);
               strays[part].insert(strays[part].end(), outside, outside + found);
             });
  for (std::size_t part = 1; part < strays.size(); ++part) {
    strays[0].insert(strays[0].end(), strays[part].begin(), strays[part].end());
  }
  return std::move(strays[0]);
}

void gather(const Lattice& lattice, const double* nodes, std::span<const Column> columns,
            double* to) {
  const std::size_t size = columns[0].size;
  const int threads = threads_for(nanoseconds_per_row(lattice) * size);
  parallel_for((size + kTaskRows - 1) / kTaskRows, threads, [&](std::size_t task, int) {
    const std::size_t end = std::min(size, (task + 1) * kTaskRows);
    for (std::size_t row = task * kTaskRows; row < end; row += kLatticeBlock) {
      const std::size_t count = std::min(kLatticeBlock, end - row);
      EVIDENS_DISPATCH(gather_block)(lattice, nodes, columns.data(), row, count, to + row);
    }
  });
}

void convolve(const double* nodes, std::vector<std::size_t> shape, std::span<const double> taps,
              double* to) {
  std::unique_ptr<double[]> held;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t grown = shape[axis] + taps.size() - 1;
    std::unique_ptr<double[]> next(axis ? new double[product(shape) / shape[axis] * grown]
                                        : nullptr);
    convolve_axis(held ? held.get() : nodes, shape, axis, taps, axis ? next.get() : to);
    shape[axis] = grown;
    held = std::move(next);
  }
}

}  // namespace evidens::multivariate
