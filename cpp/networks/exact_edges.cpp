// Let A_v(U) be the total weight of v's families with parents in U, and H(S) that of all acyclic
// graphs on S. Inclusion and exclusion over the set T of sinks gives
//   H(S) = sum over non-empty T in S of (-1)^(|T| + 1) H(S - T) prod_(v in T) A_v(S - T).
// Running this backwards gives the derivative of log H(all) by log A_v(U), which is the probability
// that U is the set of v's non-descendants. Given U, v's parents are a free choice within it.
// No term exceeds its sum, so cancellation costs at most `nodes` bits.

#include <cmath>
#include <numbers>

#include "networks/exact.hpp"

namespace evidens::networks {
namespace {

/// A weight as mantissa * 2^exponent: weights span far more than a double's range.
struct Weight {
  double mantissa;
  std::int64_t exponent;
};

constexpr std::int64_t kZeroExponent = -(std::int64_t{1} << 52);

Weight from_log(double log_weight) {
  const double log2 = log_weight * std::numbers::log2e;
  if (!(std::abs(log2) < 1e14)) return {0, kZeroExponent};
  const double whole = std::floor(log2);
  return {std::exp2(log2 - whole), static_cast<std::int64_t>(whole)};
}

/// Stops at 2^-600, far below any term that counts, so that products stay normal numbers.
double power_of_two(std::int64_t exponent) {
  const auto biased = std::clamp<std::int64_t>(exponent, -600, 600) + 1023;
  return std::bit_cast<double>(static_cast<std::uint64_t>(biased) << 52);
}

double log_add(double a, double b) {
  const double high = std::max(a, b), gap = std::min(a, b) - high;
  return gap > -37 ? high + std::log1p(std::exp(gap)) : high;
}

/// The terms that one set U gives to its supersets, indexed by the bits of T among the other nodes.
/// A term is the product of one from the lower half of those nodes and one from the upper half.
class Terms {
 public:
  struct Term {
    Weight weight;
    Subset set;
  };

  void expand(SubsetTable& sums, Subset set, Weight graphs) {
    others.clear();
    for_each_member((only(sums.nodes()) - 1) & ~set, [&](std::size_t v) { others.push_back(v); });
    lower_count = (others.size() + 1) / 2;
    lower.assign(1, {{1, 0}, 0});
    upper.assign(1, {{-graphs.mantissa, graphs.exponent}, set});
    for (std::size_t i = 0; i < others.size(); ++i) {
      const Weight factor = from_log(sums.at(others[i], set));
      std::vector<Term>& half = i < lower_count ? lower : upper;
      const std::size_t size = half.size();
      half.resize(2 * size);
      for (std::size_t j = 0; j < size; ++j) {
        const Weight weight = half[j].weight;
        half[size + j] = {{-weight.mantissa * factor.mantissa, weight.exponent + factor.exponent},
                          half[j].set | only(others[i])};
      }
    }
  }

  /// Runs visit(lower index, upper index, target, term on the target's scale) for non-empty T.
  template <class Visit>
  void for_each(Weight* targets, Visit&& visit) const {
    for (std::size_t j = 0; j < upper.size(); ++j) {
      const Term high = upper[j];
      for (std::size_t i = j == 0; i < lower.size(); ++i) {
        const Weight low = lower[i].weight;
        Weight& target = targets[high.set | lower[i].set];
        const double scale = power_of_two(high.weight.exponent + low.exponent - target.exponent);
        visit(i, j, target, high.weight.mantissa * low.mantissa * scale);
      }
    }
  }

  std::vector<std::size_t> others;
  std::size_t lower_count = 0;
  std::vector<Term> lower, upper;
};

/// H for every set. Its exponent is fixed first, as that of the heaviest ordering.
std::vector<Weight> sum_graphs(SubsetTable& sums) {
  std::vector<Weight> graphs(only(sums.nodes()), {0, kZeroExponent});
  graphs[0] = {1, 0};
  for (Subset set = 1; set < graphs.size(); ++set) {
    if (set % 4096 == 0) checkpoint();
    for_each_member(set, [&](std::size_t sink) {
      const Subset rest = set ^ only(sink);
      const std::int64_t exponent = graphs[rest].exponent + from_log(sums.at(sink, rest)).exponent;
      graphs[set].exponent = std::max(graphs[set].exponent, exponent);
    });
  }
  Terms terms;
  for (Subset set = 0; set < graphs.size(); ++set) {
    if (set % 16 == 0) checkpoint();
    if (graphs[set].mantissa == 0) continue;
    terms.expand(sums, set, graphs[set]);
    terms.for_each(graphs.data(), [](std::size_t, std::size_t, Weight& target, double term) {
      target.mantissa += term;
    });
  }
  return graphs;
}

/// Adds the edges into `child`, given that `set` holds its non-descendants with this probability.
void add_edges(SubsetTable& sums, std::size_t child, Subset set, double probability,
               std::vector<double>& edges) {
  const double all = sums.at(child, set);
  if (std::abs(probability) < 1e-22 || all == kImpossible) return;
  for_each_member(set, [&](std::size_t parent) {
    const double without = sums.at(child, set ^ only(parent));
    edges[parent * sums.nodes() + child] -= probability * std::expm1(without - all);
  });
}

double sum_with_bit(const std::vector<double>& values, std::size_t bit) {
  double sum = 0;
  for (std::size_t i = only(bit); i < values.size(); i = (i + 1) | only(bit)) sum += values[i];
  return sum;
}

}  // namespace

std::vector<double> exact_edge_probabilities(const Model& model) {
  SubsetTable sums = model.tabulate();
  sums.for_each_row([&](std::size_t, double* row) {
    const double highest = *std::max_element(row, row + sums.row_size());
    for (std::size_t i = 0; i < sums.row_size(); ++i) row[i] -= highest;
  });
  sums.fold_subsets(log_add);

  // Going down, the mantissa of a finished set becomes the derivative of log H(all) by it.
  std::vector<Weight> graphs = sum_graphs(sums);
  graphs.back().mantissa = 1 / graphs.back().mantissa;
  std::vector<double> edges(model.nodes() * model.nodes()), by_lower, by_upper;
  Terms terms;
  for (Subset set = graphs.size() - 1; set-- > 0;) {
    if (set % 16 == 0) checkpoint();
    if (graphs[set].mantissa == 0) continue;
    terms.expand(sums, set, graphs[set]);
    by_lower.assign(terms.lower.size(), 0);
    by_upper.assign(terms.upper.size(), 0);
    terms.for_each(graphs.data(), [&](std::size_t i, std::size_t j, Weight& target, double term) {
      by_lower[i] += target.mantissa * term;
      by_upper[j] += target.mantissa * term;
    });
    double total = 0;
    for (const double part : by_upper) total += part;
    graphs[set].mantissa = total / graphs[set].mantissa;
    for (std::size_t i = 0; i < terms.others.size(); ++i) {
      const double probability = i < terms.lower_count
                                     ? sum_with_bit(by_lower, i)
                                     : sum_with_bit(by_upper, i - terms.lower_count);
      add_edges(sums, terms.others[i], set, probability, edges);
    }
  }
  return edges;
}

}  // namespace evidens::networks
