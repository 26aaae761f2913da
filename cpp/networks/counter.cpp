#include "networks/counter.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "networks/contingency.hpp"
#include "networks/kernels.hpp"
#include "networks/model.hpp"

namespace evidens::networks {
namespace {

/// Bits count one family faster than codes do, up to this many cells.
constexpr double kMostBitCells = 250;
/// A table is worth keeping if it has this many rows to a cell.
constexpr double kRowsToKeep = 256;
constexpr std::size_t kMostKnownCounts = 8 << 20;

/// Fills `size` counts by count(first block, end, counts), on as many threads as pay.
template <class Count>
std::vector<std::uint32_t> count_blocks(std::size_t blocks, double nanoseconds_a_block,
                                        std::size_t size, Count count) {
  const int parts = threads_for(nanoseconds_a_block * blocks);
  std::vector<std::uint32_t> counts(parts * size);
  parallel_ranges(blocks, parts, [&](std::size_t begin, std::size_t end, int part) {
    count(begin, end, &counts[part * size]);
  });
  if (parts > 1) merge_rows(counts, parts, size);
  return counts;
}

}  // namespace

const std::vector<std::uint32_t>& Counter::against_all(const Parents& columns) {
  Shared source = covering(columns);
  if (!source) remember(source = count(columns));
  latest_ = source;
  if (source->columns.size() == columns.size()) return source->counts;
  const std::size_t width = data_.width;
  summed_.assign(static_cast<std::size_t>(data_.combinations(columns)) * width, 0);
  const std::uint32_t* from = source->counts.data();
  for (const std::size_t cell : projection(source->columns, columns)) {
    std::uint32_t* to = &summed_[cell * width];
    std::transform(to, to + width, from, to, std::plus());
    from += width;
  }
  return summed_;
}

bool Counter::try_family(std::size_t node, const Parents& parents,
                         std::vector<std::uint32_t>& counts) {
  const std::size_t levels = data_.levels[node];
  const auto cells = static_cast<std::size_t>(data_.combinations(parents));
  const Shared source = covering(parents);
  if (!source) {
    if (parents.empty() || cells * levels > kMostBitCells) return false;
    counts = count_bits(parents, node, 1, levels);
    return true;
  }
  counts.assign(cells * levels, 0);
  std::size_t from = data_.first[node];
  for (const std::size_t cell : projection(source->columns, parents)) {
    for (std::size_t i = 0; i < levels; ++i) counts[cell * levels + i] += source->counts[from + i];
    from += data_.width;
  }
  return true;
}

/// A table at hand that crosses at least these columns, or null.
Counter::Shared Counter::covering(const Parents& columns) {
  const auto covers = [&](const Shared& table) {
    return table && std::ranges::includes(table->columns, columns);
  };
  const auto found = known_.find(hash_family(0, columns));
  if (found != known_.end() && covers(found->second)) return found->second;
  if (covers(latest_)) return latest_;
  // Where rows repeat many times over, one table of all the columns stands in for them.
  if (!whole_ && data_.all_combinations * 8 <= data_.rows &&
      data_.all_combinations * data_.width <= kMostKnownCounts) {
    Parents all(data_.levels.size());
    std::iota(all.begin(), all.end(), 0);
    whole_ = count(all);
  }
  return whole_;
}

/// Chooses by the measured cycles for each row. Bytes cost more once they spill out of cache.
Counter::Shared Counter::count(const Parents& columns) {
  const std::size_t nodes = data_.levels.size(), width = data_.width;
  const double bits = data_.combinations(columns) * (data_.first.back() - nodes + 4) / 90;
  const double bytes = (data_.rows * width > 4e6 ? 1.5 : 1) * (3 + width / 24.0);
  return std::make_shared<const Table>(Table{columns, bits < bytes && !columns.empty()
                                                          ? count_bits(columns, 0, nodes, width)
                                                          : count_bytes(columns)});
}

void Counter::remember(const Shared& table) {
  if (data_.combinations(table->columns) * kRowsToKeep > data_.rows) return;
  if (known_counts_ > kMostKnownCounts) {
    known_.clear();
    known_counts_ = 0;
  }
  known_counts_ += table->counts.size();
  known_[hash_family(0, table->columns)] = table;
  for (const std::size_t column : table->columns) {
    Parents fewer = table->columns;
    toggle(fewer, column);
    known_.try_emplace(hash_family(0, fewer), table);
  }
}

/// For each cell of the columns `from`, its cell among those of them that are in `onto`.
const std::vector<std::uint32_t>& Counter::projection(const Parents& from, const Parents& onto) {
  cells_.assign(1, 0);
  std::size_t step = 1;
  for (std::size_t i = from.size(); i-- > 0;) {
    const std::size_t levels = data_.levels[from[i]], size = cells_.size();
    const std::size_t shift = contains(onto, from[i]) ? step : 0;
    cells_.resize(size * levels);
    for (std::size_t cell = size; cell < size * levels; ++cell) {
      cells_[cell] = cells_[cell - size] + shift;
    }
    if (shift) step *= levels;
  }
  return cells_;
}

/// [cell, level], for the cells of `crossed` and the levels of a run of columns.
/// `crossed` must not be empty, or the padding of the last block would count as rows.
std::vector<std::uint32_t> Counter::count_bits(const Parents& crossed, std::size_t begin,
                                               std::size_t columns, std::size_t width) {
  const auto cells = static_cast<std::size_t>(data_.combinations(crossed));
  const std::size_t depth = crossed.size();
  cells_.resize(cells * depth);
  for (std::size_t i = 0, run = cells; i < depth; ++i) {
    const std::size_t first = data_.first[crossed[i]], end = data_.first[crossed[i] + 1];
    run /= end - first;
    for (std::size_t cell = 0, level = first; cell < cells;
         level = level + 1 < end ? level + 1 : first) {
      for (std::size_t j = 0; j < run; ++j) cells_[cell++ * depth + i] = level;
    }
  }
  const std::uint64_t* bits = data_.bits();
  const std::size_t* first = &data_.first[begin];
  const auto count = [&](std::size_t block, std::size_t end, std::uint32_t* counts) {
    for (; block < end; ++block) {
      if (block % 64 == 63) checkpoint();
      EVIDENS_DISPATCH(add_bits_by_cell)(bits + block * data_.first.back() * kBlockWords,
                                         cells_.data(), cells, depth, first, columns, width,
                                         counts);
    }
  };
  return count_blocks(data_.blocks, 4.0 * cells * (first[columns] - first[0]), cells * width,
                      count);
}

std::vector<std::uint32_t> Counter::count_bytes(const Parents& crossed) {
  const auto cells = static_cast<std::size_t>(data_.combinations(crossed));
  const std::size_t width = data_.width, size = cells * width;
  const std::uint8_t* bytes = data_.bytes();
  const auto count = [&](std::size_t block, std::size_t end, std::uint32_t* counts) {
    std::vector<std::uint8_t> pending(cells), memory(size + kPaddingBytes);
    std::uint8_t* partial = memory.data();
    partial += -reinterpret_cast<std::uintptr_t>(partial) % kPaddingBytes;  // to a cache line
    for (; block < end; ++block) {
      if (block % 16 == 15) checkpoint();
      const std::size_t row = block * kBlockRows, rows = std::min(kBlockRows, data_.rows - row);
      std::uint32_t of_row[kBlockRows] = {};
      for (const std::size_t column : crossed) {
        EVIDENS_DISPATCH(append_digit)(of_row, data_.levels[column],
                                       &data_.codes[column * data_.rows + row], rows, of_row);
      }
      EVIDENS_DISPATCH(add_rows_by_cell)(bytes + row * width, width, of_row, rows, pending.data(),
                                         partial, counts);
    }
    std::transform(counts, counts + size, partial, counts, std::plus());
  };
  return count_blocks(data_.blocks, 30.0 * width, size, count);
}

}  // namespace evidens::networks
