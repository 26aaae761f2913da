#include "models/coalescent.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/kernels.hpp"
#include "support/random.hpp"
#include "support/threads.hpp"

namespace evidens::models {
namespace {

// Each task has its own random stream, so these sizes are part of what a seed means.
constexpr std::size_t kProposalsPerTask = 8192;
constexpr std::size_t kTimesPerTask = 2048;

/// The accept-or-reject test. It needs two uniforms, one for the length and one for the decision.
/// Their leading bits alone, through small tables, rule out nearly every rejected proposal without
/// a logarithm or a branch; the exact test runs on the rest.
class RejectionTest {
 public:
  RejectionTest(std::size_t sample_size, double sites)
      : epochs_(static_cast<double>(sample_size - 1)), sites_(sites) {
    for (std::size_t bin = 1; bin < kBins; ++bin) {
      lengths_[bin] = static_cast<double>(bin) / kBins;
      // The deviance of a rate is at least (rate - sites)^2 / (2 max(rate, sites)).
      const double allowed = -std::log(lengths_[bin]);
      least_rate_[bin] = sites - std::sqrt(2 * sites * allowed);
      greatest_rate_[bin] = sites + allowed + std::sqrt(allowed * (allowed + 2 * sites));
    }
    EVIDENS_DISPATCH(half_length_quantiles)(&lengths_[1], kBins - 1, epochs_);
    lengths_[kBins] = greatest_rate_[0] = INFINITY;
  }

  /// Appends the accepted ones among at most kBlock proposals.
  void run(std::span<const double> proposals, RandomStream random, Accepted& accepted) const {
    double thetas[kBlock], lengths[kBlock], chances[kBlock];
    std::uint64_t words[kBlock];
    std::size_t count = 0;
    for (const double theta : proposals) {
      const std::uint64_t word = random.bits();
      const std::size_t length_bin = word >> 56, decision_bin = (word >> 48) % kBins;
      thetas[count] = theta;
      words[count] = word;
      count += (theta * lengths_[length_bin + 1] >= least_rate_[decision_bin]) &
               (theta * lengths_[length_bin] <= greatest_rate_[decision_bin]);
    }
    for (std::size_t i = 0; i < count; ++i) lengths[i] = uniform(words[i] >> 56, random.bits());
    EVIDENS_DISPATCH(half_length_quantiles)(lengths, count, epochs_);
    for (std::size_t i = 0; i < count; ++i) chances[i] = thetas[i] * lengths[i];
    EVIDENS_DISPATCH(poisson_over_peak)(chances, count, sites_);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; ++i) {
      thetas[kept] = thetas[i];
      lengths[kept] = lengths[i];
      kept += uniform((words[i] >> 48) % kBins, words[i]) < chances[i];
    }
    accepted.thetas.insert(accepted.thetas.end(), thetas, thetas + kept);
    accepted.half_lengths.insert(accepted.half_lengths.end(), lengths, lengths + kept);
  }

  static constexpr std::size_t kBlock = 1024;

 private:
  static constexpr std::size_t kBins = 256;

  /// A uniform strictly inside (0, 1), from its bin and the low 44 bits of `word`.
  static double uniform(std::uint64_t bin, std::uint64_t word) {
    const auto steps = static_cast<std::int64_t>(bin << 44 | (word << 20 >> 20));
    return (static_cast<double>(steps) + 0.5) * 0x1p-52;
  }

  double epochs_, sites_;
  std::array<double, kBins + 1> lengths_{};
  std::array<double, kBins> least_rate_{}, greatest_rate_{};
};

/// Given the largest of the exponentials, x, the others' values of exp(-value) are uniform between
/// exp(-x) and 1. Sorted uniforms are running sums of exponentials over their total, and each gap
/// between sorted values is one epoch's share of x.
void draw_rows(std::span<const double> half_lengths, std::span<const double> gap_to_time,
               RandomStream random, std::vector<double>& sums, double* times) {
  const std::size_t epochs = gap_to_time.size(), count = half_lengths.size() * epochs;
  sums.resize(count);
  double growths[kTimesPerTask];
  std::ranges::copy(half_lengths, growths);
  EVIDENS_DISPATCH(take_expm1)(growths, half_lengths.size());
  EVIDENS_DISPATCH(draw_uniforms)(times, count, random.bits());
  EVIDENS_DISPATCH(negate_logs)(times, count);
  for (std::size_t row = 0; row < half_lengths.size(); ++row) {
    double* before = &sums[row * epochs];
    double total = 0;
    for (std::size_t j = 0; j < epochs; ++j) {
      before[j] = total;
      total += times[row * epochs + j];
    }
    const double start = total / growths[row];
    for (std::size_t j = 0; j < epochs; ++j) before[j] += start;
  }
  EVIDENS_DISPATCH(log1p_ratios)(times, sums.data(), count);
  for (std::size_t row = 0; row < half_lengths.size(); ++row) {
    for (std::size_t j = 0; j < epochs; ++j) times[row * epochs + j] *= gap_to_time[j];
  }
}

/// Tests `count` proposals. `block(first, size, random, room)` gives a span of them.
template <class Source>
std::vector<Accepted> accept_from(std::size_t count, const RejectionTest& test, std::uint64_t seed,
                                  Source block) {
  std::vector<Accepted> parts((count + kProposalsPerTask - 1) / kProposalsPerTask);
  const int threads = threads_for(4 * static_cast<double>(count));
  parallel_for(parts.size(), threads, [&](std::size_t task, int) {
    RandomStream random(seed, task);
    Accepted part;
    double room[RejectionTest::kBlock];
    const std::size_t end = std::min(count, (task + 1) * kProposalsPerTask);
    for (std::size_t first = task * kProposalsPerTask; first < end; first += test.kBlock) {
      const auto proposals = block(first, std::min(test.kBlock, end - first), random, room);
      test.run(proposals, RandomStream(random.bits()), part);
    }
    parts[task] = std::move(part);
  });
  return parts;
}

}  // namespace

std::vector<Accepted> accept_proposals(std::span<const double> thetas, std::size_t sample_size,
                                       double sites, std::uint64_t seed) {
  const auto given = [=](std::size_t first, std::size_t size, RandomStream&, double*) {
    return thetas.subspan(first, size);
  };
  return accept_from(thetas.size(), RejectionTest(sample_size, sites), seed, given);
}

std::vector<Accepted> accept_from_prior(SimplePrior prior, std::size_t count,
                                        std::size_t sample_size, double sites, std::uint64_t seed) {
  const auto drawn = [=](std::size_t, std::size_t size, RandomStream& random, double* room) {
    EVIDENS_DISPATCH(draw_uniforms)(room, size, random.bits());
    if (prior.exponential) EVIDENS_DISPATCH(negate_logs)(room, size);
    for (std::size_t i = 0; i < size; ++i) room[i] = prior.start + prior.scale * room[i];
    return std::span<const double>(room, size);
  };
  return accept_from(count, RejectionTest(sample_size, sites), seed, drawn);
}

void draw_epoch_times(std::span<const double> half_lengths, std::size_t sample_size,
                      std::uint64_t seed, std::span<double> times) {
  const std::size_t epochs = sample_size - 1;
  const std::size_t rows = std::max<std::size_t>(kTimesPerTask / epochs, 1);
  std::vector<double> gap_to_time(epochs);
  for (std::size_t j = 0; j < epochs; ++j) gap_to_time[j] = 2 / static_cast<double>(j + 2);
  const int threads = threads_for(8 * static_cast<double>(times.size()));
  std::vector<std::vector<double>> sums(static_cast<std::size_t>(threads));
  parallel_for((half_lengths.size() + rows - 1) / rows, threads, [&](std::size_t task, int worker) {
    const std::size_t first = task * rows, count = std::min(rows, half_lengths.size() - first);
    draw_rows(half_lengths.subspan(first, count), gap_to_time, RandomStream(seed, task),
              sums[static_cast<std::size_t>(worker)], &times[first * epochs]);
  });
}

}  // namespace evidens::models
