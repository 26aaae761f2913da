#pragma once

#include <cstdint>

#include "sampling/rows.hpp"
#include "support/isa.hpp"

namespace evidens::sampling {

/// The settings of a step.
struct Move {
  double beta;
  /// The chance of an independent draw from the whole mixture, which can change modes.
  double jump_rate;
  /// The log acceptance ratio is the change in
  /// temperature * log likelihood + correction * log(prior / mixture).
  double temperature;
  double correction;
};

/// The log of a uniform number from two normals, whose squared length is exponential.
[[gnu::always_inline]] inline double log_uniform(const double* normals) {
  return -0.5 * (normals[0] * normals[0] + normals[1] * normals[1]);
}

/// Consecutive panels of a matrix. A panel holds kLine rows, column after column.
struct Panels {
  const double* values;
  const double* shift;
  /// For each panel, the column from which it is all zeros. Never decreases.
  const std::size_t* ends;
  std::size_t count;
  std::size_t columns;
};

/// One chain's proposal: to = keep * from + spread * noise.
struct Blend {
  const double* from;
  const double* noise;
  double* to;
  double keep;
  double spread;
};

/// What is summed over the predictors x of a regression.
enum class Term {
  square,            ///< x^2
  log1p_square,      ///< log(1 + x^2)
  log_logistic,      ///< -log(1 + exp(-x))
  log_normal_cdf,    ///< log Phi(x)
  count_minus_rate,  ///< count x - exp(x)
};

/// constant + factor * (the sum of `term` over `size` entries); by default a squared length.
struct Sum {
  std::size_t size;
  Term term = Term::square;
  const double* counts = nullptr;
  double factor = 1;
  double constant = 0;
};

/// out = shift + matrix in. Each entry is summed in column order, whatever the tiling.
template <Isa>
void multiply(const Panels& matrix, const Rows& in, const Rows& out);

/// out = shift + scale * in, entry by entry. `size` is padded.
template <Isa>
void rescale(const double* shift, const double* scale, std::size_t size, const Rows& in,
             const Rows& out);

/// Carries out `count` blends of `size` entries. The noise is read up to the padded size.
template <Isa>
void blend(const Blend* blends, std::size_t count, std::size_t size);

/// The sum for each row. Each term is good to about 1e-14.
template <Isa>
void sum_terms(const Sum& sum, const Rows& in, double* sums);

/// Textbook steps for a sum of squares of at most kLine coordinates, where a step is so cheap that
/// passing it from one kernel to the next would take most of the time.
struct SmallWalk {
  Panels design;
  Sum sum;
  Move move;
  /// Where a chain's record has its log likelihood.
  std::size_t likelihood_at;
  /// The normals that a step reads, of which the last two decide it.
  std::size_t noise_per_step;
};

/// Takes `steps` steps from each point, in place, and counts those accepted.
template <Isa>
void walk_small(const SmallWalk& walk, std::size_t steps, const Rows& points, const Rows& noise,
                std::int64_t* accepted);

}  // namespace evidens::sampling
