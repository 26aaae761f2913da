#include "multivariate/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "multivariate/accumulate.hpp"
#include "support/threads.hpp"

namespace evidens::multivariate {
namespace {

/// Rows are grouped this many at a time.
constexpr std::size_t kGroupedRows = 1 << 17;

double nanoseconds_per_row(const Lattice& lattice) {
  return 2 + 0.15 * std::pow(lattice.order, lattice.dimensions);
}

/// Rows in their own order would each fetch a hundred lines of a large lattice into the cache.
bool worth_grouping(const Lattice& lattice, std::size_t rows) {
  return lattice.dimensions == 3 && lattice.order > 4 && rows > 10'000 &&
         lattice.shape[0] * lattice.shape[1] * lattice.shape[2] > 200'000;
}

/// A copy of some rows, grouped by the block of 4 x 4 x 16 cells in which they fall.
class Grouped {
 public:
  Grouped(const Lattice& lattice, std::span<const Column> from, const Column& masses,
          std::size_t begin, std::size_t count)
      : values_(4 * count), order_(count) {
    std::vector<double> buffers(4 * count);
    const double* read[4] = {};
    for (std::size_t k = 0; k < (masses ? 4 : 3); ++k) {
      read[k] = (k < 3 ? from[k] : masses).read(begin, count, &buffers[k * count]);
      columns[k] = Column::of(&values_[k * count], count);
    }
    std::vector<std::uint32_t> keys(count), starts(kKeys + 1);
    for (std::size_t i = 0; i < count; ++i) ++starts[1 + (keys[i] = key(lattice, read, i))];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (std::size_t i = 0; i < count; ++i) order_[starts[keys[i]]++] = i;
    for (std::size_t k = 0; k < 4 && read[k]; ++k) {
      for (std::size_t i = 0; i < count; ++i) values_[k * count + i] = read[k][order_[i]];
    }
  }

  /// Where a row was, counting from `begin`.
  std::size_t source(std::size_t row) const { return order_[row]; }

  /// The coordinates, then the weights.
  Column columns[4];

 private:
  static constexpr std::uint32_t kKeys = 32 * 32 * 32;

  /// Distant blocks may share a key, which costs only speed.
  static std::uint32_t key(const Lattice& lattice, const double* const* values, std::size_t row) {
    std::uint32_t key = 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      double place = lattice.offset[axis];
      for (std::size_t k = 0; k < 3; ++k) {
        place += lattice.transform[axis][k] * (values[k][row] - lattice.origin[k]);
      }
      const auto cell = static_cast<std::int32_t>(std::min(std::max(0.0, place), 1e9));
      key = 32 * key + (cell >> (axis < 2 ? 2 : 4) & 31);
    }
    return key;
  }

  std::vector<double> values_;
  std::vector<std::uint32_t> order_;
};

void spread_rows(const Lattice& lattice, const Column* columns, const Column& weights,
                 std::size_t begin, std::size_t end, double* nodes,
                 std::vector<std::size_t>& strays) {
  std::size_t outside[kLatticeBlock];
  for (std::size_t row = begin; row < end; row += kLatticeBlock) {
    const std::size_t found = EVIDENS_DISPATCH(spread_block)(
        lattice, columns, weights, row, std::min(kLatticeBlock, end - row), nodes, outside);
    strays.insert(strays.end(), outside, outside + found);
  }
}

}  // namespace

std::vector<std::size_t> spread(const Lattice& lattice, std::span<const Column> columns,
                                const Column& weights, std::span<double> nodes) {
  std::vector<std::vector<std::size_t>> strays(max_threads());
  accumulate(columns[0].size, kGroupedRows, nanoseconds_per_row(lattice), nodes,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               auto& found = strays[part];
               if (!worth_grouping(lattice, count)) {
                 return spread_rows(lattice, columns.data(), weights, begin, begin + count, target,
                                    found);
               }
               const Grouped rows(lattice, columns, weights, begin, count);
               const std::size_t before = found.size();
               spread_rows(lattice, rows.columns, rows.columns[3], 0, count, target, found);
               for (std::size_t& row : std::span(found).subspan(before))
                 row = begin + rows.source(row);
               std::sort(found.begin() + before, found.end());
             });
  for (std::size_t part = 1; part < strays.size(); ++part) {
    strays[0].insert(strays[0].end(), strays[part].begin(), strays[part].end());
  }
  return std::move(strays[0]);
}

void gather_range(const Lattice& lattice, const double* nodes, const Column* columns,
                  std::size_t begin, std::size_t end, double* to) {
  for (std::size_t row = begin; row < end; row += kLatticeBlock) {
    const std::size_t count = std::min(kLatticeBlock, end - row);
    EVIDENS_DISPATCH(gather_block)(lattice, nodes, columns, row, count, to + row);
  }
}

void gather(const Lattice& lattice, const double* nodes, std::span<const Column> columns,
            double* to) {
  const std::size_t size = columns[0].size;
  const int threads = threads_for(nanoseconds_per_row(lattice) * size);
  const std::size_t step =
      worth_grouping(lattice, size) ? std::min(size / threads + 1, kGroupedRows) : 4096;
  parallel_for((size + step - 1) / step, threads, [&](std::size_t task, int) {
    const std::size_t begin = task * step, count = std::min(step, size - begin);
    if (!worth_grouping(lattice, count)) {
      return gather_range(lattice, nodes, columns.data(), begin, begin + count, to);
    }
    const Grouped points(lattice, columns, {}, begin, count);
    std::vector<double> values(count);
    gather_range(lattice, nodes, points.columns, 0, count, values.data());
    for (std::size_t i = 0; i < count; ++i) to[begin + points.source(i)] = values[i];
  });
}

}  // namespace evidens::multivariate
