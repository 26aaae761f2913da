#pragma once

#include <cstddef>
#include <span>

namespace evidens::models {

/// For each pair of theta and a number of segregating sites, the log likelihood, and the mean of
/// the half length x given both.
///
/// The count is Poisson(theta x), where x is the largest of sample_size - 1 unit exponentials. That
/// integrand is smooth and log-concave in log x, so the trapezoid rule is exact to rounding, at a
/// cost that depends on neither the sample size nor the count.
void site_likelihoods(std::span<const double> thetas, std::span<const double> sites,
                      std::size_t sample_size, double* log_likelihoods, double* mean_lengths);

}  // namespace evidens::models
