#include "multivariate/tiles.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>

#include "support/threads.hpp"

namespace evidens::multivariate {
namespace {

/// Rows are sorted into slabs of tiles a part at a time, and then each slab of a round by tile.
constexpr std::size_t kPartRows = 1 << 12, kRoundRows = 1 << 18;

using Starts = std::vector<std::uint32_t>;

/// Sorts what each(take) gives to take(spot) by a key below `keys`. Returns where each key starts.
template <class Each, class Key>
Starts counting_sort(Each each, Key key, std::size_t keys, Spot* to) {
  Starts starts(keys + 2);
  each([&](const Spot& spot) { ++starts[key(spot) + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  each([&](const Spot& spot) { to[starts[key(spot) + 1]++] = spot; });
  return starts;
}

unsigned tile_of(double place, unsigned cells) { return static_cast<unsigned>(place) / cells; }

/// Appends the rows in [begin, end) to `spots`, or if they fall outside to `strays`.
void locate(const Lattice lattice, std::span<const Column> columns, const Column& weights,
            bool numbered, std::size_t begin, std::size_t end, Spot*& spots,
            std::vector<std::size_t>& strays) {
  double buffers[4][kLatticeBlock], cells[3];
  for (std::size_t k = 0; k < 3; ++k) cells[k] = lattice.shape[k] - lattice.order + 1;
  for (; begin < end; begin += kLatticeBlock) {
    const std::size_t count = std::min(kLatticeBlock, end - begin);
    const double* values[4] = {};
    for (std::size_t k = 0; k < (weights ? 4 : 3); ++k) {
      values[k] = (k < 3 ? columns[k] : weights).read(begin, count, buffers[k]);
    }
    columns[0].prefetch(begin + 2 * count, count);
    for (std::size_t i = 0; i < count; ++i) {
      Spot spot{{}, numbered ? begin + i : weights ? values[3][i] : 1.0};
      bool inside = true;
      for (std::size_t axis = 0; axis < 3; ++axis) {
        double& place = spot.place[axis] = lattice.offset[axis];
        for (std::size_t k = 0; k < 3; ++k) {
          place += lattice.transform[axis][k] * (values[k][i] - lattice.origin[k]);
        }
        inside = inside && place >= 0 && place < cells[axis];
      }
      if (inside) {
        *spots++ = spot;
      } else {
        strays.push_back(begin + i);
      }
    }
  }
}

}  // namespace

std::vector<std::size_t> for_tiles(const Lattice& lattice, std::span<const Column> columns,
                                   const Column& weights, bool numbered,
                                   const std::function<void(const Spot*, std::size_t)>& visit) {
  const std::size_t size = columns[0].size, most = std::min(size, kRoundRows);
  const std::size_t slabs = lattice.shape[0] / kTileSide + 1;
  const std::size_t depth = lattice.shape[2] / kTileDepth + 1;
  const std::size_t tiles = (lattice.shape[1] / kTileSide + 1) * depth;
  const auto slab_key = [](const Spot& spot) { return tile_of(spot.place[0], kTileSide); };
  const auto tile_key = [=](const Spot& spot) {
    return tile_of(spot.place[1], kTileSide) * depth + tile_of(spot.place[2], kTileDepth);
  };
  const int threads = threads_for(40.0 * most);
  const std::unique_ptr<Spot[]> spots(new Spot[most]);
  std::vector<std::vector<Spot>> rooms(threads);
  std::vector<std::size_t> strays;
  for (std::size_t first = 0; first < size; first += most) {
    const std::size_t last = std::min(first + most, size);
    std::vector<Starts> starts((last - first + kPartRows - 1) / kPartRows);
    std::vector<std::vector<std::size_t>> outside(starts.size());
    parallel_for(starts.size(), threads, [&](std::size_t part, int worker) {
      const std::size_t begin = first + part * kPartRows, end = std::min(begin + kPartRows, last);
      rooms[worker].resize(std::max(rooms[worker].size(), kPartRows));
      Spot *const room = rooms[worker].data(), *filled = room;
      locate(lattice, columns, weights, numbered, begin, end, filled, outside[part]);
      const auto each = [&](auto take) { std::for_each(room, filled, take); };
      starts[part] = counting_sort(each, slab_key, slabs, &spots[part * kPartRows]);
    });
    for (const auto& rows : outside) strays.insert(strays.end(), rows.begin(), rows.end());
    // Slabs this far apart share no nodes.
    const std::size_t apart = 2 + (lattice.order - 2) / kTileSide;
    for (std::size_t turn = 0; turn < apart; ++turn) {
      parallel_for((slabs + apart - 1 - turn) / apart, threads, [&](std::size_t task, int worker) {
        std::size_t slab = task * apart + turn, count = 0;
        for (const Starts& part : starts) count += part[slab + 1] - part[slab];
        rooms[worker].resize(std::max(rooms[worker].size(), count));
        const auto each = [&](auto take) {
          for (std::size_t part = 0; part < starts.size(); ++part) {
            const Spot* from = &spots[part * kPartRows];
            std::for_each(from + starts[part][slab], from + starts[part][slab + 1], take);
          }
        };
        Spot* const room = rooms[worker].data();
        const Starts ends = counting_sort(each, tile_key, tiles, room);
        for (std::size_t tile = 0; tile < tiles; ++tile) {
          for (std::size_t i = ends[tile]; i < ends[tile + 1]; i += kLongestRun) {
            visit(room + i, std::min(kLongestRun, ends[tile + 1] - i));
          }
        }
      });
    }
  }
  return strays;
}

}  // namespace evidens::multivariate
