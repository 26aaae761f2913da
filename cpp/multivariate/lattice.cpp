#include "multivariate/lattice.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "multivariate/pieces.hpp"
#include "multivariate/tiles.hpp"

namespace evidens::multivariate {
namespace {

double nanoseconds_per_row(const Lattice& lattice) {
  return 4 + 0.2 * std::pow(lattice.order, lattice.dimensions);
}

/// Rows in their own order would each fetch dozens of lines of a large lattice into the cache.
bool worth_tiles(const Lattice& lattice, std::size_t rows) {
  return lattice.dimensions == 3 && lattice.order > 4 && !lattice.wrap && rows > 2000 &&
         lattice.shape[2] >= kTileDepth + lattice.order - 1;
}

/// The lattice for points that are given by their places on it.
Lattice in_cells(Lattice lattice) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    lattice.origin[axis] = lattice.offset[axis] = 0;
    for (std::size_t k = 0; k < 3; ++k) lattice.transform[axis][k] = k == axis;
  }
  return lattice;
}

/// The three places, then the loads.
std::array<Column, 4> columns_of(const Spot* spots, std::size_t count) {
  const auto field = [=](const double& first) {
    return Column{reinterpret_cast<const char*>(&first), count, sizeof(Spot)};
  };
  return {field(spots->place[0]), field(spots->place[1]), field(spots->place[2]),
          field(spots->load)};
}

void spread_rows(const Lattice& lattice, const Column* columns, const Column& weights,
                 std::size_t begin, std::size_t end, double* nodes,
                 std::vector<std::size_t>& strays) {
  std::size_t outside[kLatticeBlock];
  for (std::size_t row = begin; row < end; row += kLatticeBlock) {
    columns[0].prefetch(row + 2 * kLatticeBlock, kLatticeBlock);
    const std::size_t found = EVIDENS_DISPATCH(spread_block)(
        lattice, columns, weights, row, std::min(kLatticeBlock, end - row), nodes, outside);
    strays.insert(strays.end(), outside, outside + found);
  }
}

std::vector<std::size_t> spread_by_tiles(const Lattice& lattice, std::span<const Column> columns,
                                         const Column& weights, std::span<double> nodes) {
  in_pieces(nodes.size(), 0.1, [&](std::size_t begin, std::size_t end) {
    std::fill(nodes.begin() + begin, nodes.begin() + end, 0.0);
  });
  const Lattice placed = in_cells(lattice);
  return for_tiles(lattice, columns, weights, false, [&](const Spot* spots, std::size_t count) {
    if (lattice.order == 6 && count > 3) {
      return EVIDENS_DISPATCH(spread_tile)(lattice, spots, count, nodes.data());
    }
    const auto fields = columns_of(spots, count);
    std::vector<std::size_t> none;
    spread_rows(placed, fields.data(), fields[3], 0, count, nodes.data(), none);
  });
}

}  // namespace

std::vector<std::size_t> spread(const Lattice& lattice, std::span<const Column> columns,
                                const Column& weights, std::span<double> nodes) {
  if (worth_tiles(lattice, columns[0].size))
    return spread_by_tiles(lattice, columns, weights, nodes);
  std::vector<std::vector<std::size_t>> strays(max_threads());
  accumulate(columns[0].size, 1 << 14, nanoseconds_per_row(lattice), nodes,
             [&](std::size_t begin, std::size_t count, double* target, int part) {
               spread_rows(lattice, columns.data(), weights, begin, begin + count, target,
                           strays[part]);
             });
  for (std::size_t part = 1; part < strays.size(); ++part) {
    strays[0].insert(strays[0].end(), strays[part].begin(), strays[part].end());
  }
  return std::move(strays[0]);
}

void gather_range(const Lattice& lattice, const double* nodes, const Column* columns,
                  std::size_t begin, std::size_t end, double* to, std::size_t copies) {
  for (std::size_t row = begin; row < end; row += kLatticeBlock) {
    const std::size_t count = std::min(kLatticeBlock, end - row);
    EVIDENS_DISPATCH(gather_block)(lattice, nodes, columns, row, count, to + row, copies);
  }
}

void gather(const Lattice& lattice, const double* nodes, std::span<const Column> columns,
            double* to) {
  const std::size_t size = columns[0].size;
  if (!worth_tiles(lattice, size)) {
    return in_pieces(size, nanoseconds_per_row(lattice), [&](std::size_t begin, std::size_t end) {
      gather_range(lattice, nodes, columns.data(), begin, end, to);
    });
  }
  std::fill_n(to, size, 0.0);
  const Lattice placed = in_cells(lattice);
  for_tiles(lattice, columns, {}, true, [&](const Spot* spots, std::size_t count) {
    double values[kLongestRun];
    gather_range(placed, nodes, columns_of(spots, count).data(), 0, count, values);
    for (std::size_t i = 0; i < count; ++i) to[static_cast<std::size_t>(spots[i].load)] = values[i];
  });
}

}  // namespace evidens::multivariate
