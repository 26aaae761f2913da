#include "multivariate/lattice.hpp"

#include <algorithm>
#include <cmath>

#include "multivariate/accumulate.hpp"
#include "support/threads.hpp"

namespace evidens::multivariate {
namespace {

constexpr std::size_t kTaskRows = 16 * kLatticeBlock;

double nanoseconds_per_row(const Lattice& lattice) {
  return 2 + 0.15 * std::pow(lattice.order, lattice.dimensions);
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

}  // namespace evidens::multivariate
