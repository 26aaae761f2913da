#include "models/conjugate.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "models/kernels.hpp"
#include "models/stirling.hpp"
#include "support/threads.hpp"

namespace evidens::models {
namespace {

constexpr std::size_t kBlock = 512;
/// Stands in for an infinite prior count.
constexpr double kHuge = 1e300;

/// Runs visit(position of the first, values, count) over a column's blocks, in order.
template <class Visit>
void for_each_block(const Column& column, Visit visit) {
  double buffer[kBlock];
  for (std::size_t first = 0; first < column.size; first += kBlock) {
    if (first % (64 * kBlock) == kBlock) checkpoint();
    const std::size_t count = std::min(kBlock, column.size - first);
    visit(first, column.read(first, count, buffer), count);
  }
}

/// logs[i] = log(1 + 1 / (start + i)).
void log_growths(double start, std::size_t count, double* logs) {
  double bases[kBlock];
  for (int i = 0; i < static_cast<int>(count); ++i) {
    logs[i] = 1;
    bases[i] = start + i;
  }
  EVIDENS_DISPATCH(log1p_ratios)(logs, bases, count);
}

/// log B(a, b) - a log(a / (a + b)) - b log(b / (a + b)).
double beta_remainder(Outcomes beta) {
  const auto [a, b] = beta;
  const double errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b);
  return (std::log(1 / a + 1 / b) + std::log(2 * std::numbers::pi)) / 2 + errors;
}

/// The chance of a success under a beta distribution.
class Coin {
 public:
  explicit Coin(Outcomes beta)
      : p(beta.hits / (beta.hits + beta.misses)), q(beta.misses / (beta.hits + beta.misses)) {}

  double log_sequence(Outcomes seen) {
    if (logs_.hits > 0) logs_ = {-std::log1p(q / p), -std::log1p(p / q)};
    return (seen.hits > 0 ? seen.hits * logs_.hits : 0) +
           (seen.misses > 0 ? seen.misses * logs_.misses : 0);
  }

  /// Few trials take their binomial coefficient from a table; many need its terms to cancel.
  double log_counts(Outcomes seen) {
    static const auto kLogFactorials = [] {
      std::array<double, 512> logs{};
      long double sum = 0;
      for (std::size_t n = 2; n < logs.size(); ++n) logs[n] = sum += std::log(n * 1.0L);
      return logs;
    }();
    const auto [hits, misses] = seen;
    const double trials = hits + misses;
    if (hits >= 0 && misses >= 0 && trials < kLogFactorials.size()) {
      const auto at = [](double count) { return kLogFactorials[static_cast<int>(count)]; };
      return (at(trials) - at(hits) - at(misses)) + log_sequence(seen);
    }
    if (!(hits > 0 && misses > 0)) return log_sequence(seen);
    return std::log(1 / hits + 1 / misses) - beta_remainder(seen) - deviance(hits, trials * p) -
           deviance(misses, trials * q);
  }

  const double p, q;

 private:
  Outcomes logs_{1, 1};  ///< of p and q; positive until first needed
};

/// A beta distribution that learns. The evidence of an update is the likelihood times the prior
/// over the posterior, all at the posterior mean, where no term is much larger than the result.
class Beta {
 public:
  explicit Beta(Outcomes prior) : counts_(prior), remainder_(beta_remainder(prior)) {}

  struct Update {
    Coin mean;
    double log_prior_over_posterior;
  };

  Update update(Outcomes seen) {
    const Beta prior = *this;
    const auto [a, b] = prior.counts_;
    *this = Beta({a + seen.hits, b + seen.misses});
    const Coin mean(counts_);
    return {mean, remainder_ - prior.remainder_ - deviance(a, (a + b) * mean.p) -
                      deviance(b, (a + b) * mean.q)};
  }

 private:
  Outcomes counts_;
  double remainder_;
};

Outcomes outcomes_of(const Column& hits, const Column& trials, std::size_t begin, std::size_t end) {
  const auto sum = EVIDENS_DISPATCH(sum_counts);
  const bool is_shared = trials.stride == 0 && begin < end;
  double buffer[kBlock], shared[kBlock], most[kBlock], all_hits = 0, all_trials = 0;
  std::fill_n(most, std::min(kBlock, end - begin), 0x1p53);
  if (is_shared) {
    std::fill_n(shared, std::min(kBlock, end - begin), trials[0]);
    all_trials = (end - begin) * sum(shared, most, 1);
  }
  const bool are_integers = is_shared && hits.type == Column::Type::int64 && hits.stride == 8;
  for (std::size_t first = begin; first < end && all_trials >= 0; first += kBlock) {
    if ((first - begin) % (64 * kBlock) == kBlock) checkpoint();
    const std::size_t count = std::min(kBlock, end - first);
    const double* limits = is_shared ? shared : trials.read(first, count, shared);
    if (!is_shared) all_trials += sum(limits, most, count);
    all_hits += are_integers
                    ? EVIDENS_DISPATCH(sum_integer_counts)(hits.data + 8 * first, *limits, count)
                    : sum(hits.read(first, count, buffer), limits, count);
  }
  return {all_hits, all_trials - all_hits};
}

/// log(larger / smaller), accurate when they are close and when their ratio overflows.
double log_ratio(double larger, double smaller) {
  return larger < 2 * smaller ? std::log1p((larger - smaller) / smaller)
                              : std::log(larger) - std::log(smaller);
}

}  // namespace

Outcomes total_outcomes(const Batches& batches) {
  const std::size_t size = batches.hits.size;
  std::vector<Outcomes> parts(threads_for(0.2 * size));
  parallel_ranges(size, parts.size(), [&](std::size_t begin, std::size_t end, int part) {
    parts[part] = outcomes_of(batches.hits, batches.trials, begin, end);
  });
  Outcomes total{0, 0};
  for (const auto [hits, misses] : parts) total = {total.hits + hits, total.misses + misses};
  return total;
}

double beta_binomial_evidence(const Batches& batches, Outcomes total, Outcomes prior) {
  Beta::Update fit = Beta(prior).update(total);
  const bool are_tosses =
      batches.trials.stride == 0 && batches.trials.size && batches.trials[0] <= 1;
  if (batches.ordered || are_tosses)
    return fit.log_prior_over_posterior + fit.mean.log_sequence(total);
  double sum = fit.log_prior_over_posterior, buffer[kBlock];
  for_each_block(batches.hits, [&](std::size_t first, const double* hits, std::size_t count) {
    const double* trials = batches.trials.read(first, count, buffer);
    double part = 0;
    for (std::size_t i = 0; i < count; ++i) {
      part += fit.mean.log_counts({hits[i], trials[i] - hits[i]});
    }
    sum += part;
  });
  return sum;
}

void beta_binomial_scores(const Batches& batches, Outcomes prior, double* scores) {
  Outcomes before{0, 0};
  double buffer[kBlock], alike[kBlock];
  for_each_block(batches.hits, [&](std::size_t first, const double* hits, std::size_t count) {
    const double* trials = batches.trials.read(first, count, buffer);
    double* out = scores + first;
    const auto counts = [&] {
      return Outcomes{prior.hits + before.hits, prior.misses + before.misses};
    };
    if (std::all_of(trials, trials + count, [](double number) { return number == 1; })) {
      for (std::size_t i = 0; i < count; ++i) {
        const auto [a, b] = counts();
        const double hit = hits[i], miss = 1 - hit;
        alike[i] = hit * a + miss * b;
        out[i] = hit * b + miss * a;
        before = {before.hits + hit, before.misses + miss};
      }
      EVIDENS_DISPATCH(log1p_ratios)(out, alike, count);
      for (std::size_t i = 0; i < count; ++i) out[i] = -out[i];
      return;
    }
    Beta beta(counts());
    for (std::size_t i = 0; i < count; ++i) {
      const Outcomes seen{hits[i], trials[i] - hits[i]};
      auto [mean, log_factor] = beta.update(seen);
      out[i] = log_factor + (batches.ordered ? mean.log_sequence(seen) : mean.log_counts(seen));
      before = {before.hits + seen.hits, before.misses + seen.misses};
    }
  });
}

std::pair<double, double> mean_and_squares(const Column& values, double unit) {
  // Each block is measured from the mean so far, which moves by its share of their sum.
  double origin = values.size ? values[0] : 0, shift = 0, squares = 0;
  for_each_block(values, [&](std::size_t first, const double* block, std::size_t count) {
    const double centre = origin + shift, seen = static_cast<double>(first + count);
    const double rounding = (shift - (centre - origin)) / unit;
    const Sums sums = EVIDENS_DISPATCH(sum_about)(block, count, centre, 1 / unit);
    const double total = sums.first + first * rounding;
    squares += sums.second + first * rounding * rounding - total / seen * total;
    origin = centre;
    shift = total / seen * unit;
  });
  return {origin + shift, squares};
}

void normal_mean_scores(const Column& values, double prior_mean, double prior_std, double noise_std,
                        double* scores) {
  if (values.size == 0) return;
  // The prior counts as this many observations. Sums about a distant origin would lose digits.
  const double prior_count = std::min(std::pow(noise_std / prior_std, 2), kHuge);
  const double origin = values[0], prior_offset = prior_mean - origin;
  const double log_root = std::log(2 * std::numbers::pi) / 2;
  const double constant = log_root + std::log(noise_std);
  double total = 0, totals[kBlock];
  for_each_block(values, [&](std::size_t first, const double* block, std::size_t count) {
    double* out = scores + first;
    const double start = prior_count + static_cast<double>(first);
    log_growths(start, count, out);
    for (std::size_t i = 0; i < count; ++i) {
      totals[i] = total;
      total += block[i] - origin;
    }
    for (int i = 0; i < static_cast<int>(count); ++i) {
      const double gain = 1 / (start + i);
      const double mean = prior_count * gain * prior_offset + gain * totals[i];
      const double error = (block[i] - origin - mean) / noise_std;
      out[i] = -(error * error / (1 + gain) + out[i]) / 2 - constant;
    }
  });
  // Under a very vague prior its count underflows, which spoils only the first score.
  const double spread = std::hypot(prior_std, noise_std);
  scores[0] = -std::pow(prior_offset / spread, 2) / 2 - log_root - std::log(spread);
}

void uniform_pareto_scores(const Column& values, double alpha, double beta, double* scores) {
  double floor = beta, log_floor = std::log(beta);
  for_each_block(values, [&](std::size_t first, const double* block, std::size_t count) {
    double* out = scores + first;
    log_growths(std::min(alpha, kHuge) + static_cast<double>(first), count, out);
    for (std::size_t i = 0; i < count; ++i) {
      if (const double value = block[i]; value > floor) {
        out[i] += (alpha + static_cast<double>(first + i)) * log_ratio(value, floor);
        floor = value;
        log_floor = std::log(value);
      }
      out[i] = -out[i] - log_floor;
    }
  });
}

}  // namespace evidens::models
