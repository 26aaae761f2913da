#include <algorithm>
#include <cmath>
#include <utility>

#include "networks/kernels.hpp"
#include "networks/likelihood.hpp"
#include "networks/subsets.hpp"

namespace evidens::networks {
namespace {

/// Keeps a variance positive if rounding cancels it. The caller refuses tables where it could.
double positive(double variance) { return std::max(variance, 1e-300); }

/// Regressions of all columns on a growing list of parents: a Cholesky factorisation that pivots on
/// the parents. Adding the k-th costs O(k nodes).
class Regression {
 public:
  explicit Regression(const GaussianTerms& terms)
      : terms_(terms), nodes_(terms.constant.size()), stages_(1, Stage(nodes_)) {
    for (std::size_t v = 0; v < nodes_; ++v) stages_[0].residual[v] = terms.matrix[v * nodes_ + v];
  }

  struct Stage {
    explicit Stage(std::size_t nodes) : factor(nodes), residual(nodes) {}
    std::vector<double> factor;    ///< the Cholesky column of the last parent
    std::vector<double> residual;  ///< what the parents leave of the diagonal
    double log_determinant = 0;
  };

  const Stage& stage(std::size_t size) const { return stages_[size]; }

  /// The covariances of `node` with every column, given the first `size` parents.
  void covariances(std::size_t size, std::size_t node, double* out) const {
    std::copy_n(&terms_.matrix[node * nodes_], nodes_, out);
    for (std::size_t i = 1; i <= size; ++i) {
      const double* factor = stages_[i].factor.data();
      const double weight = factor[node];
      for (std::size_t v = 0; v < nodes_; ++v) out[v] -= weight * factor[v];
    }
  }

  void push(std::size_t size, std::size_t parent) {
    if (stages_.size() == size + 1) stages_.emplace_back(nodes_);
    const Stage& last = stages_[size];
    Stage& next = stages_[size + 1];
    const double pivot = positive(last.residual[parent]), scale = 1 / std::sqrt(pivot);
    covariances(size, parent, next.factor.data());
    for (std::size_t v = 0; v < nodes_; ++v) {
      next.factor[v] *= scale;
      next.residual[v] = last.residual[v] - next.factor[v] * next.factor[v];
    }
    next.log_determinant = last.log_determinant + std::log(pivot);
  }

 private:
  const GaussianTerms& terms_;
  std::size_t nodes_;
  std::vector<Stage> stages_;
};

double score(const GaussianTerms& terms, std::size_t size, double log_determinant,
             double log_residual) {
  return terms.constant[size] - log_determinant / 2 - terms.exponent[size] * log_residual;
}

/// Scores each parent set that it visits, for all children at once.
struct Tabulator : Regression {
  Tabulator(const GaussianTerms& terms, SubsetTable& table)
      : Regression(terms), terms(terms), table(table), logs(padded<double>(table.nodes()) + 8) {}

  void visit(Subset parents, std::size_t size) {
    const Subset children = (only(table.nodes()) - 1) & ~parents;
    const Stage& fit = stage(size);
    std::size_t count = 0;
    for_each_member(children, [&](std::size_t child) {
      logs[count++] = positive(fit.residual[child] + terms.shift);
    });
    std::fill_n(&logs[count], 8, 1.0);
    EVIDENS_DISPATCH(take_logs)(logs.data(), padded<double>(count));
    count = 0;
    for_each_member(children, [&](std::size_t child) {
      table.at(child, parents) = score(terms, size, fit.log_determinant, logs[count++]);
    });
  }

  const GaussianTerms& terms;
  SubsetTable& table;
  std::vector<double> logs;
};

class Gaussian final : public Likelihood {
 public:
  explicit Gaussian(std::shared_ptr<const GaussianTerms> terms)
      : terms_(std::move(terms)), nodes_(terms_->constant.size()), regression_(*terms_) {}

  std::unique_ptr<Likelihood> clone(Use) const override {
    return std::make_unique<Gaussian>(terms_);
  }

  double nanoseconds() const override { return 100; }

  /// Factorises the family's own block, with the node last: O(parents^3).
  double family(std::size_t node, const Parents& parents) override {
    const std::size_t size = parents.size(), width = size + 1;
    work_.resize(width * width);
    double log_determinant = 0;
    for (std::size_t i = 0;; ++i) {
      const std::size_t member = i < size ? parents[i] : node;
      const double* entries = &terms_->matrix[member * nodes_];
      double* row = &work_[i * width];
      double residual = entries[member];
      for (std::size_t j = 0; j < i; ++j) {
        const double* above = &work_[j * width];
        double sum = entries[parents[j]];
        for (std::size_t k = 0; k < j; ++k) sum -= row[k] * above[k];
        row[j] = sum * above[j];
        residual -= row[j] * row[j];
      }
      if (i == size) {
        return score(*terms_, size, log_determinant, std::log(positive(residual + terms_->shift)));
      }
      row[i] = 1 / std::sqrt(positive(residual));
      log_determinant += std::log(positive(residual));
      if (i >= 32) checkpoint();
    }
  }

  void additions(std::size_t node, const Parents& parents, double* scores) override {
    const std::size_t size = parents.size(), width = padded<double>(nodes_);
    for (std::size_t i = 0; i < size; ++i) regression_.push(i, parents[i]);
    const Regression::Stage& fit = regression_.stage(size);
    work_.assign(2 * width, 1.0);
    double *pivots = work_.data(), *residuals = pivots + width;
    regression_.covariances(size, node, residuals);
    const double residual = fit.residual[node] + terms_->shift;
    for (std::size_t u = 0; u < nodes_; ++u) {
      pivots[u] = positive(fit.residual[u]);
      residuals[u] = positive(residual - residuals[u] / pivots[u] * residuals[u]);
    }
    EVIDENS_DISPATCH(take_logs)(work_.data(), work_.size());
    for (std::size_t u = 0; u < nodes_; ++u) {
      scores[u] = score(*terms_, size + 1, fit.log_determinant + pivots[u], residuals[u]);
    }
  }

  void tabulate(std::size_t max_parents, SubsetTable& table) const override {
    walk_subsets(nodes_, max_parents, 100, [&] { return Tabulator(*terms_, table); });
  }

 private:
  std::shared_ptr<const GaussianTerms> terms_;
  std::size_t nodes_;
  Regression regression_;
  std::vector<double> work_;
};

}  // namespace

std::unique_ptr<Likelihood> gaussian_likelihood(GaussianTerms terms) {
  return std::make_unique<Gaussian>(std::make_shared<const GaussianTerms>(std::move(terms)));
}

}  // namespace evidens::networks
