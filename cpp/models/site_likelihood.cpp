#include "models/site_likelihood.hpp"

#include <algorithm>
#include <utility>

#include "models/stirling.hpp"
#include "support/threads.hpp"

namespace evidens::models {
namespace {

/// Nodes lie this many standard deviations apart, and end once their terms stop counting.
constexpr double kStep = 0.125, kLeastTerm = 1e-17;
constexpr int kMostNodes = 320;

/// The integrand, as a density in log x, without the factors that do not depend on x.
struct Integrand {
  double log_at(double x) const {
    const double log_cdf = x < 1 ? std::log(-std::expm1(-x)) : std::log1p(-std::exp(-x));
    return std::log(x) - x + others * log_cdf - deviance(sites, theta * x);
  }

  /// The mode solves sites + 1 - (theta + 1) x + others x / (e^x - 1) = 0. The left side is convex
  /// and falling, so Newton's steps rise to the root from below. Also returns the width in log x.
  std::pair<double, double> peak() const {
    double mode = (sites + 1) / (theta + 1), curvature = 1;
    for (int turn = 0; turn < 100; ++turn) {
      const double share = mode / std::expm1(mode);
      curvature = (theta + 1) * mode + others * share * (share + mode - 1);
      const double step = (sites + 1 - (theta + 1) * mode + others * share) / curvature;
      mode *= 1 + step;
      if (step * step * curvature < 1e-6) break;
    }
    return {mode, 1 / std::sqrt(curvature)};
  }

  double theta, sites, others;
};

void integrate(const Integrand& f, double& log_likelihood, double& mean_length) {
  const auto [mode, width] = f.peak();
  const double top = f.log_at(mode);
  double mass = 1, moment = mode;
  for (const double step : {kStep * width, -kStep * width}) {
    for (int node = 1; node <= kMostNodes; ++node) {
      const double x = mode * std::exp(node * step), term = std::exp(f.log_at(x) - top);
      if (!(term > kLeastTerm)) break;
      mass += term;
      moment += term * x;
    }
  }
  const double log_poisson_peak =
      f.sites > 0 ? -std::log(2 * std::numbers::pi * f.sites) / 2 - stirling_error(f.sites) : 0;
  const double sum = top + log_poisson_peak + std::log((f.others + 1) * mass * kStep * width);
  log_likelihood = f.theta > 0 ? std::min(sum, 0.0) : f.sites > 0 ? -INFINITY : 0;
  mean_length = moment / mass;
}

}  // namespace

void site_likelihoods(std::span<const double> thetas, std::span<const double> sites,
                      std::size_t sample_size, double* log_likelihoods, double* mean_lengths) {
  parallel_for(thetas.size(), threads_for(1e4 * thetas.size()), [&](std::size_t i, int) {
    integrate({thetas[i], sites[i], sample_size - 2.0}, log_likelihoods[i], mean_lengths[i]);
  });
}

}  // namespace evidens::models
