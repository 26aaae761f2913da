#include "sampling/model.hpp"

#include <algorithm>
#include <cmath>

#include "support/threads.hpp"

namespace evidens::sampling {
namespace {

class Regression : public Likelihood {
 public:
  Regression(Term term, std::size_t size, Values counts, double factor, double constant)
      : Likelihood(size, (term == Term::square ? 0.2 : 1.5) * size),
        counts_(padded(counts.size())),
        sum_{size, term, counts_.data(), factor, constant} {
    std::ranges::copy(counts, counts_.begin());
  }

  void evaluate(const Rows& in, double* values) const override {
    EVIDENS_DISPATCH(sum_terms)(sum_, in, values);
  }

  const Sum* sum() const override { return &sum_; }

 private:
  Aligned counts_;
  Sum sum_;
};

class FunctionPointer : public Likelihood {
 public:
  FunctionPointer(LogLikelihoodFunction function, std::size_t size, void* data)
      : Likelihood(size, kAssumedCost), function_(function), data_(data) {}

  void evaluate(const Rows& in, double* values) const override {
    for (std::size_t row = 0; row < in.count; ++row) {
      if (row > 0) checkpoint();
      values[row] = function_(in[row], static_cast<std::int64_t>(inputs), data_);
    }
  }

 private:
  /// The function may be slow, so share even a few points between threads, and poll every step.
  static constexpr double kAssumedCost = 1e5;

  LogLikelihoodFunction function_;
  void* data_;
};

}  // namespace

LikelihoodPointer regression_likelihood(Term term, std::size_t size, Values counts, double factor,
                                        double constant) {
  return std::make_shared<Regression>(term, size, counts, factor, constant);
}

LikelihoodPointer pointer_likelihood(LogLikelihoodFunction function, std::size_t size, void* data) {
  return std::make_shared<FunctionPointer>(function, size, data);
}

double Model::cost() const {
  return (folded ? 0 : prior->cost) + (design ? design->cost : 0) + likelihood->cost;
}

int Model::threads(double nanoseconds) const {
  return likelihood->batch ? 1 : threads_for(nanoseconds);
}

std::size_t Model::group(std::size_t rows, int threads, double nanoseconds) const {
  return likelihood->batch ? std::clamp<std::size_t>(rows, 1, likelihood->batch)
                           : group_size(rows, threads, nanoseconds);
}

void Model::evaluate(const Rows& white, const Rows& parameters, const Rows& predictors,
                     double* values) const {
  if (!folded) prior->apply(white, parameters);
  if (design) design->apply(folded ? white : parameters, predictors);
  likelihood->evaluate(design ? predictors : parameters, values);
  for (std::size_t row = 0; row < white.count; ++row) {
    if (!(values[row] < INFINITY)) [[unlikely]] {
      prior->apply(white, parameters);
      refuse({parameters[row], prior->outputs}, values[row]);
    }
  }
}

void Model::evaluate_array(Values white, std::span<double> values) const {
  const double each = 15 + cost() + 0.3 * prior->inputs;
  const int team = threads(each * values.size());
  const auto work = [&](const Rows& in, std::size_t begin) {
    const std::size_t offset = padded(prior->outputs);
    const Records scratch(in.count, offset + predictors());
    const Rows parameters = scratch.first(in.count);
    evaluate(in, parameters, parameters.at(offset), &values[begin]);
  };
  for_row_groups(white, prior->inputs, group(values.size(), team, each), team, work);
}

}  // namespace evidens::sampling
