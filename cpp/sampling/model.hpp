#pragma once

#include <cstdint>

#include "sampling/kernels.hpp"
#include "sampling/maps.hpp"

namespace evidens::sampling {

/// A log likelihood, evaluated for several chains at once.
class Likelihood {
 public:
  /// `cost` is a rough time for one point, in nanoseconds. A nonzero `batch` asks for that many
  /// points a call, on the calling thread only.
  Likelihood(std::size_t inputs, double cost, std::size_t batch = 0)
      : inputs(inputs), cost(cost), batch(batch) {}
  virtual ~Likelihood() = default;

  virtual void evaluate(const Rows& in, double* values) const = 0;

  /// The formula, if the likelihood is built in.
  virtual const Sum* sum() const { return nullptr; }

  const std::size_t inputs;
  const double cost;
  const std::size_t batch;
};

using LikelihoodPointer = std::shared_ptr<Likelihood>;

/// constant + factor * (the sum of `term` over `size` predictors). `counts` is for Poisson terms.
LikelihoodPointer regression_likelihood(Term term, std::size_t size, Values counts, double factor,
                                        double constant);

using LogLikelihoodFunction = double (*)(const double*, std::int64_t, void*);

LikelihoodPointer pointer_likelihood(LogLikelihoodFunction function, std::size_t size, void* data);

/// A likelihood as a function of white coordinates, whose prior is N(0, I):
/// likelihood(design(prior(white))). `design` may be absent. If `folded`, it has the prior
/// multiplied in and reads white coordinates, so parameters are computed only to be stored.
struct Model {
  MapPointer prior;
  MapPointer design;
  bool folded;
  LikelihoodPointer likelihood;
  /// Gets the parameters at which the likelihood was NaN or +inf, and that value. Must throw.
  std::function<void(Values, double)> refuse;

  double cost() const;
  std::size_t predictors() const { return design ? design->outputs : 0; }

  /// Threads for work that takes `nanoseconds` in all.
  int threads(double nanoseconds) const;
  /// Points to evaluate together, of `rows` that take `nanoseconds` each.
  std::size_t group(std::size_t rows, int threads, double nanoseconds) const;

  /// Fills `values`, and `parameters` unless folded. `predictors` is scratch space.
  void evaluate(const Rows& white, const Rows& parameters, const Rows& predictors,
                double* values) const;

  /// The log likelihood of each row of a row-major array.
  void evaluate_array(Values white, std::span<double> values) const;
};

}  // namespace evidens::sampling
