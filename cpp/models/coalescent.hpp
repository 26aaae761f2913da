#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Half the total branch length of a Kingman genealogy of n lineages is a sum of exponentials with
// rates 1 .. n - 1, so it is distributed as the largest of n - 1 unit exponentials. The number of
// segregating sites depends on nothing else. A proposal therefore costs O(1), and the epoch times
// are drawn, given that length, only for the proposals that were accepted.

namespace evidens::models {

/// One task's share of the accepted proposals.
struct Accepted {
  std::vector<double> thetas;
  std::vector<double> half_lengths;
};

/// Draws a half length x for each theta, and keeps the pair with probability
/// Poisson(sites; theta x) / Poisson(sites; sites). The result does not depend on the thread count.
std::vector<Accepted> accept_proposals(std::span<const double> thetas, std::size_t sample_size,
                                       double sites, std::uint64_t seed);

/// `start` plus `scale` times a unit uniform or exponential.
struct SimplePrior {
  bool exponential;
  double start, scale;
};

/// As accept_proposals, for `count` thetas that are drawn here, on all threads.
std::vector<Accepted> accept_from_prior(SimplePrior prior, std::size_t count,
                                        std::size_t sample_size, double sites, std::uint64_t seed);

/// Fills one row of `times` for each half length: the times spent with 2 .. sample_size lineages.
void draw_epoch_times(std::span<const double> half_lengths, std::size_t sample_size,
                      std::uint64_t seed, std::span<double> times);

}  // namespace evidens::models
