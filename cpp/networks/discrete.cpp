#include <algorithm>
#include <utility>

#include "networks/contingency.hpp"
#include "networks/counter.hpp"
#include "networks/model.hpp"

namespace evidens::networks {
namespace {

constexpr std::size_t kMostKnownWeights = 4 << 20;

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
        indexed_(reused && data_->affordable()),
        counter_(*data_),
        contingency_(*data_) {}

  std::unique_ptr<Likelihood> clone(Use use) const override {
    return std::make_unique<Discrete>(data_, use == Use::often);
  }

  double nanoseconds() const override { return 1.0 * data_->rows; }

  /// Wherever the counts come from, they are scored alike, so that no search depends on a cache.
  double family(std::size_t node, const Parents& parents) override {
    const std::size_t levels = data_->levels[node];
    if (indexed_ && data_->combinations(parents) * levels <= data_->rows &&
        counter_.try_family(node, parents, counts_)) {
      return contingency_.conditional(counts_, log_combinations(parents), levels);
    }
    cross(parents);
    return contingency_.conditional(cells_, node);
  }

  void additions(std::size_t node, const Parents& parents, double* scores) override {
    const double cells = data_->combinations(parents) * data_->levels[node];
    if (indexed_ && cells <= 2.0 * data_->rows + 64 && cells * data_->width <= 1e7) {
      Parents family = parents;
      toggle(family, node);
      std::ranges::copy(weights_with_each(family), scores);
      const std::vector<double>& without = weights_with_each(parents);
      for (std::size_t column = 0; column < nodes_; ++column) scores[column] -= without[column];
      return;
    }
    cross(parents);
    refined_.of_row.resize(data_->rows);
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
    cells_.reset(data_->rows);
    for (const std::size_t parent : parents) contingency_.cross(cells_, parent, cells_);
  }

  double log_combinations(const Parents& columns) const {
    double sum = 0;
    for (const std::size_t column : columns) sum += std::log(data_->levels[column]);
    return sum;
  }

  /// The log weight of the table of `columns` crossed with each further column.
  const std::vector<double>& weights_with_each(const Parents& columns) {
    const std::uint64_t key = hash_family(0, columns);
    if (const auto found = weights_.find(key); found != weights_.end()) return found->second;
    if (weights_.size() * (nodes_ + 10) > kMostKnownWeights) weights_.clear();
    const std::vector<std::uint32_t>& counts = counter_.against_all(columns);
    const std::size_t cells = counts.size() / data_->width;
    std::vector<double> weights(nodes_);
    contingency_.trim();
    LogRising* term = nullptr;
    for (std::size_t column = 0; column < nodes_; ++column) {
      const std::size_t levels = data_->levels[column];
      if (column == 0 || levels != data_->levels[column - 1]) {
        term = &contingency_.rising(log_combinations(columns) + std::log(levels));
      }
      for (std::size_t i = data_->first[column]; i < data_->first[column + 1]; ++i) {
        weights[column] += term->sum(&counts[i], cells, data_->width);
      }
    }
    return weights_[key] = std::move(weights);
  }

  std::shared_ptr<Indicators> data_;
  std::size_t nodes_;
  bool indexed_;
  Counter counter_;
  Contingency contingency_;
  Cells cells_{0}, refined_{0};  ///< empty until needed
  std::vector<std::uint32_t> counts_;
  std::unordered_map<std::uint64_t, std::vector<double>> weights_;
};

template <class Code>
void copy_codes(const Codes& column, std::size_t begin, std::size_t end, std::size_t levels,
                std::uint16_t* to) {
  const auto* from = static_cast<const Code*>(column.data);
  const auto last = static_cast<std::uint16_t>(levels - 1);
  for (std::size_t i = begin; i < end; ++i) to[i] = std::min<std::uint16_t>(from[i], last);
}

}  // namespace

std::unique_ptr<Likelihood> discrete_likelihood(const std::vector<Codes>& columns,
                                                DiscreteTerms terms) {
  const std::size_t rows = terms.rows, step = 1 << 20, runs = (rows + step - 1) / step;
  terms.codes.reset(new std::uint16_t[columns.size() * rows]);
  const int threads = threads_for(0.3 * columns.size() * rows);
  parallel_for(columns.size() * runs, threads, [&](std::size_t task, int) {
    const std::size_t column = task / runs, begin = task % runs * step;
    const std::size_t bytes = columns[column].bytes_each;
    const auto copy = bytes == 1   ? copy_codes<std::uint8_t>
                      : bytes == 2 ? copy_codes<std::uint16_t>
                      : bytes == 4 ? copy_codes<std::uint32_t>
                                   : copy_codes<std::uint64_t>;
    copy(columns[column], begin, std::min(rows, begin + step), terms.levels[column],
         &terms.codes[column * rows]);
  });
  return std::make_unique<Discrete>(std::make_shared<Indicators>(std::move(terms)), false);
}

}  // namespace evidens::networks
