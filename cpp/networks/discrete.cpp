#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include "networks/contingency.hpp"
#include "networks/kernels.hpp"
#include "networks/subsets.hpp"

namespace evidens::networks {
namespace {

/// The table, and on demand its indicator matrix: a byte for each row and each level of each
/// column. Summing the rows of one cell then counts it against every column at once.
class Data : public DiscreteTerms {
 public:
  explicit Data(DiscreteTerms terms) : DiscreteTerms(std::move(terms)), first(levels.size() + 1) {
    std::partial_sum(levels.begin(), levels.end(), first.begin() + 1);
    width = padded<std::uint8_t>(first.back());
  }

  /// Whether the matrix, and its sums over this many cells, are small enough to be the faster way.
  bool indicators_pay(std::size_t cells) const {
    return first.back() <= 32 * levels.size() && rows * width <= 1e9 && cells <= 4 * rows &&
           cells * width <= 1e7;
  }

  const std::uint8_t* indicators() {
    const std::lock_guard lock(mutex_);
    if (indicators_.empty()) {
      std::vector<std::uint8_t> matrix;
      matrix.reserve(rows * width);
      for (std::size_t row = 0; row < rows; ++row) {
        if (row % 1024 == 0) checkpoint();
        matrix.resize(matrix.size() + width);
        for (std::size_t column = 0; column < levels.size(); ++column) {
          matrix[row * width + first[column] + codes[column * rows + row]] = 1;
        }
      }
      indicators_ = std::move(matrix);
    }
    return indicators_.data();
  }

  std::vector<std::size_t> first;  ///< where each column's indicators start
  std::size_t width;

 private:
  std::mutex mutex_;
  std::vector<std::uint8_t> indicators_;
};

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
  explicit Discrete(std::shared_ptr<Data> data)
      : data_(std::move(data)),
        nodes_(data_->levels.size()),
        contingency_(*data_),
        cells_(data_->rows),
        refined_(data_->rows) {}

  std::unique_ptr<Likelihood> clone() const override { return std::make_unique<Discrete>(data_); }

  double family(std::size_t node, const Parents& parents) override {
    cross(parents);
    return contingency_.conditional(cells_, node);
  }

  void additions(std::size_t node, const Parents& parents, double* scores) override {
    cross(parents);
    if (data_->indicators_pay(cells_.count * data_->levels[node]))
      return add_all_columns(node, scores);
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

  /// counts_[cell, level] = how many rows of a cell have each level of each column.
  void count_levels(const Cells& cells) {
    constexpr std::size_t kBlock = 1 << 14;
    const std::size_t width = data_->width;
    const std::uint8_t* indicators = data_->indicators();
    pending_.assign(cells.count, 0);
    partial_.assign(cells.count * width + kPaddingBytes, 0);
    std::uint8_t* partial = partial_.data();
    partial += -reinterpret_cast<std::uintptr_t>(partial) % kPaddingBytes;  // to a cache line
    counts_.assign(cells.count * width, 0);
    for (std::size_t row = 0; row < data_->rows; row += kBlock) {
      checkpoint();
      EVIDENS_DISPATCH(add_rows_by_cell)(indicators + row * width, width, &cells.of_row[row],
                                         std::min(kBlock, data_->rows - row), pending_.data(),
                                         partial, counts_.data());
    }
    std::transform(counts_.begin(), counts_.end(), partial, counts_.begin(), std::plus());
  }

  /// Adds to each column's score `sign` times the log weight of the counted cells crossed with it.
  void add_weights(const Cells& cells, double sign, double* scores) {
    contingency_.trim();
    LogRising* term = nullptr;
    for (std::size_t column = 0; column < nodes_; ++column) {
      const std::size_t levels = data_->levels[column];
      if (column == 0 || levels != data_->levels[column - 1]) {
        term = &contingency_.rising(cells.log_combinations + std::log(levels));
      }
      for (std::size_t i = data_->first[column]; i < data_->first[column + 1]; ++i) {
        scores[column] += sign * term->sum(&counts_[i], cells.count, data_->width);
      }
    }
  }

  /// One pass over the indicator matrix scores every column as a further parent.
  void add_all_columns(std::size_t node, double* scores) {
    const std::size_t width = data_->width, levels = data_->levels[node];
    contingency_.cross_fully(cells_, node, refined_);
    count_levels(refined_);
    std::fill_n(scores, nodes_, 0.0);
    add_weights(refined_, 1, scores);
    merge_rows(counts_, levels, width);
    add_weights(cells_, -1, scores);
  }

  std::shared_ptr<Data> data_;
  std::size_t nodes_;
  Contingency contingency_;
  Cells cells_, refined_;
  std::vector<std::uint8_t> pending_, partial_;
  std::vector<std::uint32_t> counts_;
};

}  // namespace

std::unique_ptr<Likelihood> discrete_likelihood(DiscreteTerms terms) {
  return std::make_unique<Discrete>(std::make_shared<Data>(std::move(terms)));
}

}  // namespace evidens::networks
