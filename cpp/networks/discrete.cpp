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
    return first.back() <= 32 * levels.size() && rows * width <= 1e9 && cells * width <= 1e7;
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
    return given(cells_, node);
  }

  void additions(std::size_t node, const Parents& parents, double* scores) override {
    cross(parents);
    if (data_->indicators_pay(cells_.count)) return add_all_columns(node, scores);
    for (std::size_t column = 0; column < nodes_; ++column) {
      checkpoint();
      contingency_.cross(cells_, column, refined_);
      scores[column] = given(refined_, node);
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

  /// The score of `node` given the columns in `cells`, which it overwrites.
  double given(Cells& cells, std::size_t node) {
    const double without = contingency_.log_weight(cells);
    contingency_.cross(cells, node, cells);
    return contingency_.log_weight(cells) - without;
  }

  /// Counting sort: order_ lists the rows of `cells` cell by cell, and ends_ where each cell ends.
  void sort_rows(const Cells& cells) {
    ends_.assign(cells.count + 1, 0);
    for (const std::uint32_t cell : cells.of_row) ++ends_[cell + 1];
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    order_.resize(data_->rows);
    for (std::uint32_t row = 0; row < data_->rows; ++row) order_[ends_[cells.of_row[row]]++] = row;
  }

  /// The terms of `cells` crossed with each column.
  std::vector<LogRising*> terms_by_column(const Cells& cells) {
    std::vector<LogRising*> terms(nodes_);
    for (std::size_t column = 0; column < nodes_; ++column) {
      const std::size_t levels = data_->levels[column];
      terms[column] = column > 0 && levels == data_->levels[column - 1]
                          ? terms[column - 1]
                          : &contingency_.rising(cells.log_combinations + std::log(levels));
    }
    return terms;
  }

  void add_terms(const std::vector<LogRising*>& terms, const std::uint32_t* counts, double sign,
                 double* scores) const {
    for (std::size_t column = 0; column < nodes_; ++column) {
      double sum = 0;
      for (std::size_t i = data_->first[column]; i < data_->first[column + 1]; ++i) {
        sum += (*terms[column])(counts[i]);
      }
      scores[column] += sign * sum;
    }
  }

  /// One pass over the indicator matrix scores every column as a further parent.
  void add_all_columns(std::size_t node, double* scores) {
    const std::size_t width = data_->width;
    const std::uint8_t* indicators = data_->indicators();
    contingency_.cross(cells_, node, refined_);
    sort_rows(refined_);
    contingency_.trim();
    const auto with_node = terms_by_column(refined_), without_node = terms_by_column(cells_);
    std::vector<std::uint32_t> counts(width), margins(cells_.count * width);
    std::fill_n(scores, nodes_, 0.0);
    for (std::size_t cell = 0, begin = 0; cell < refined_.count; begin = ends_[cell++]) {
      if (begin == ends_[cell]) continue;
      EVIDENS_DISPATCH(sum_indicator_rows)(indicators, width, &order_[begin], ends_[cell] - begin,
                                           counts.data());
      add_terms(with_node, counts.data(), 1, scores);
      std::uint32_t* margin = &margins[cells_.of_row[order_[begin]] * width];
      for (std::size_t i = 0; i < width; ++i) margin[i] += counts[i];
      if (cell % 64 == 0 || ends_[cell] - begin > 10'000) checkpoint();
    }
    for (std::size_t cell = 0; cell < cells_.count; ++cell) {
      add_terms(without_node, &margins[cell * width], -1, scores);
    }
  }

  std::shared_ptr<Data> data_;
  std::size_t nodes_;
  Contingency contingency_;
  Cells cells_, refined_;
  std::vector<std::uint32_t> order_, ends_;
};

}  // namespace

std::unique_ptr<Likelihood> discrete_likelihood(DiscreteTerms terms) {
  return std::make_unique<Discrete>(std::make_shared<Data>(std::move(terms)));
}

}  // namespace evidens::networks
