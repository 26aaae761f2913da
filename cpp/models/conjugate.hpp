#pragma once

#include <utility>

#include "support/column.hpp"

// Each `*_scores` writes the log density of every observation, given those before it.

namespace evidens::models {

/// Counts of successes and failures: observed, or the parameters of a beta distribution.
struct Outcomes {
  double hits, misses;
};

/// Batches of trials. With `ordered`, a batch stands for one sequence that has its counts.
struct Batches {
  Column hits, trials;
  bool ordered;
};

/// The sum of the batches. It has a NaN unless all counts are whole, with hits <= trials <= 2^53.
Outcomes total_outcomes(const Batches& batches);

/// `total` sums the batches. Good to about 1e-12 for each batch, however many its trials.
double beta_binomial_evidence(const Batches& batches, Outcomes total, Outcomes prior);

void beta_binomial_scores(const Batches& batches, Outcomes prior, double* scores);

/// The mean, and the sum of the squared distances from it in units of `unit`, in one pass.
std::pair<double, double> mean_and_squares(const Column& values, double unit);

void normal_mean_scores(const Column& values, double prior_mean, double prior_std, double noise_std,
                        double* scores);

/// `alpha` may be infinite.
void uniform_pareto_scores(const Column& values, double alpha, double beta, double* scores);

}  // namespace evidens::models
