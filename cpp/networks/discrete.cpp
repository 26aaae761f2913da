#include <algorithm>
#include <functional>
#include <utility>

#include "networks/contingency.hpp"
#include "networks/indicators.hpp"
#include "networks/kernels.hpp"
#include "networks/subsets.hpp"

namespace evidens::networks {
namespace {

/// Bits count one family faster than codes do, up to this many cells.
constexpr double kMostBitCells = 250;

/// Records the log weight of each set of columns that it visits.
struct Tabulator {
  void push(std::size_t size, std::size_t column) {
    if (stack.size() == size + 1) stack.emplace_back(stack[0].of_row.size());
    contingency.cross(stack[size], column, stack[size + 1]);
  }

  void visit(Subset set, std::size_t size) { weights[set] = contingency.log_weight(stack[size]); }

  Contingency contingency;
  std::vector<Cells> stack;
  double* weights;
};

class Discrete final : public Likelihood {
 public:
  Discrete(std::shared_ptr<Indicators> data, bool reused)
      : data_(std::move(data)),
        nodes_(data_->levels.size()),
        use_bits_(reused && data_->affordable()),
        contingency_(*data_),
        cells_(data_->rows),
        refined_(data_->rows) {}

  std::unique_ptr<Likelihood> clone(Use use) const override {
    return std::make_unique<Discrete>(data_, use == Use::often);
  }

  double family(std::size_t node, const Parents& parents) override {
    const std::size_t levels = data_->levels[node];
    const double cells = combinations(parents);
    if (!use_bits_ || parents.empty() || cells * levels > kMostBitCells) {
      cross(parents);
      return contingency_.conditional(cells_, node);
    }
    count_from_bits(parents, node, 1, levels);
    contingency_.trim();
    const double with =
        contingency_.rising(std::log(cells * levels)).sum(counts_.data(), counts_.size());
    merge_rows(counts_, levels, 1);
    return with - contingency_.rising(std::log(cells)).sum(counts_.data(), counts_.size());
  }

  void additions(std::size_t node, const Parents& parents, double* scores) override {
    const std::size_t levels = data_->levels[node];
    const double cells = combinations(parents);
    if (use_bits_ && bits_pay(cells * levels)) {
      Parents family = parents;
      family.push_back(node);
      count_from_bits(family, 0, nodes_, data_->width);
      return score_counts(levels, std::log(cells), scores);
    }
    cross(parents);
    const std::size_t refined = cells_.count * levels;
    if (data_->affordable() && refined <= 4 * data_->rows && refined * data_->width <= 1e7) {
      contingency_.cross_fully(cells_, node, refined_);
      count_from_bytes(refined_);
      return score_counts(levels, cells_.log_combinations, scores);
    }
    for (std::size_t column = 0; column < nodes_; ++column) {
      checkpoint();
      contingency_.cross(cells_, column, refined_);
      scores[column] = contingency_.conditional(refined_, node);
    }
  }

  void tabulate(std::size_t max_parents, SubsetTable& table) const override {
    std::vector<double> weights(only(nodes_));
    walk_subsets(nodes_, max_parents + 1, 2.0 * data_->rows, [&] {
      return Tabulator{Contingency(*data_), {Cells(data_->rows)}, weights.data()};
    });
    table.for_each_row([&](std::size_t node, double*) {
      for (Subset set = 0; set < only(nodes_); ++set) {
        if (!(set & only(node)) && static_cast<std::size_t>(std::popcount(set)) <= max_parents) {
          table.at(node, set) = weights[set | only(node)] - weights[set];
        }
      }
    });
  }

 private:
  void cross(const Parents& parents) {
    cells_.reset();
    for (const std::size_t parent : parents) contingency_.cross(cells_, parent, cells_);
  }

  double combinations(const Parents& columns) const {
    double product = 1;
    for (const std::size_t column : columns) product *= data_->levels[column];
    return product;
  }

  /// Compares the measured cycles for each row. Bytes cost more once they spill out of cache.
  bool bits_pay(double cells) const {
    const double bytes = (data_->rows * data_->width > 4e6 ? 2.5 : 1) * (5 + data_->width / 24.0);
    return cells * (data_->first.back() - nodes_ + 4) / 90 < bytes;
  }

  /// counts_[cell, level], for the cells of `crossed` and the levels of a run of columns.
  void count_from_bits(const Parents& crossed, std::size_t begin, std::size_t columns,
                       std::size_t width) {
    const auto cells = static_cast<std::size_t>(combinations(crossed));
    const std::size_t depth = crossed.size();
    cell_levels_.resize(cells * depth);
    for (std::size_t i = 0, run = cells; i < depth; ++i) {
      const std::size_t first = data_->first[crossed[i]], end = data_->first[crossed[i] + 1];
      run /= end - first;
      for (std::size_t cell = 0, level = first; cell < cells;
           level = level + 1 < end ? level + 1 : first) {
        for (std::size_t j = 0; j < run; ++j) cell_levels_[cell++ * depth + i] = level;
      }
    }
    const std::uint64_t* bits = data_->bits();
    const std::size_t* first = &data_->first[begin];
    const double nanoseconds = 4.0 * cells * (first[columns] - first[0]);
    count_blocks(cells * width, nanoseconds, [&](std::size_t block, std::size_t end, auto* counts) {
      for (; block < end; ++block) {
        if (block % 64 == 63) checkpoint();
        EVIDENS_DISPATCH(count_bits)(bits + block * data_->first.back() * kBlockWords,
                                     cell_levels_.data(), cells, depth, first, columns, width,
                                     counts);
      }
    });
  }

  /// counts_[cell, level] = how many rows of a cell have each level of each column.
  void count_from_bytes(const Cells& cells) {
    const std::size_t width = data_->width, size = cells.count * width;
    const std::uint8_t* bytes = data_->bytes();
    count_blocks(size, 30.0 * width, [&](std::size_t block, std::size_t end, auto* counts) {
      std::vector<std::uint8_t> pending(cells.count), memory(size + kPaddingBytes);
      std::uint8_t* partial = memory.data();
      partial += -reinterpret_cast<std::uintptr_t>(partial) % kPaddingBytes;  // to a cache line
      for (; block < end; ++block) {
        if (block % 16 == 15) checkpoint();
        const std::size_t row = block * kBlockRows, rows = std::min(kBlockRows, data_->rows - row);
        EVIDENS_DISPATCH(add_rows_by_cell)(bytes + row * width, width, &cells.of_row[row], rows,
                                           pending.data(), partial, counts);
      }
      std::transform(counts, counts + size, partial, counts, std::plus());
    });
  }

  /// Fills `size` counts by count(first block, end, counts), on as many threads as pay.
  template <class Count>
  void count_blocks(std::size_t size, double nanoseconds_a_block, Count count) {
    const int parts = threads_for(nanoseconds_a_block * data_->blocks);
    counts_.assign(parts * size, 0);
    parallel_ranges(data_->blocks, parts, [&](std::size_t begin, std::size_t end, int part) {
      count(begin, end, &counts_[part * size]);
    });
    if (parts > 1) merge_rows(counts_, parts, size);
  }

  /// Adds to each column's score `sign` times the log weight of the counted cells crossed with it.
  void add_weights(double log_combinations, double sign, double* scores) {
    contingency_.trim();
    const std::size_t cells = counts_.size() / data_->width;
    LogRising* term = nullptr;
    for (std::size_t column = 0; column < nodes_; ++column) {
      const std::size_t levels = data_->levels[column];
      if (column == 0 || levels != data_->levels[column - 1]) {
        term = &contingency_.rising(log_combinations + std::log(levels));
      }
      for (std::size_t i = data_->first[column]; i < data_->first[column + 1]; ++i) {
        scores[column] += sign * term->sum(&counts_[i], cells, data_->width);
      }
    }
  }

  /// Scores every column as a further parent, from counts whose last digit is the node's level.
  void score_counts(std::size_t levels, double log_combinations, double* scores) {
    std::fill_n(scores, nodes_, 0.0);
    add_weights(log_combinations + std::log(levels), 1, scores);
    merge_rows(counts_, levels, data_->width);
    add_weights(log_combinations, -1, scores);
  }

  std::shared_ptr<Indicators> data_;
  std::size_t nodes_;
  bool use_bits_;
  Contingency contingency_;
  Cells cells_, refined_;
  std::vector<std::uint32_t> counts_, cell_levels_;
};

}  // namespace

std::unique_ptr<Likelihood> discrete_likelihood(DiscreteTerms terms) {
  return std::make_unique<Discrete>(std::make_shared<Indicators>(std::move(terms)), false);
}

}  // namespace evidens::networks
