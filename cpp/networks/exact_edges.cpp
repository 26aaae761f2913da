// Let A_v(U) be the total weight of v's families with parents in U, and H(S) that of all acyclic
// graphs on S. Inclusion and exclusion over the set T of sinks gives
//   H(S) = sum over non-empty T in S of (-1)^(|T| + 1) H(S - T) prod_(v in T) A_v(S - T).
// Running this backwards gives the derivative of log H(all) by log A_v(U), which is the probability
// that U is the set of v's non-descendants. Given U, v's parents are a free choice within it.
// No term exceeds its sum, so cancellation costs at most `nodes` bits.

#include "networks/exact.hpp"
#include "networks/weight.hpp"

namespace evidens::networks {
namespace {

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

    Term with(std::size_t node, Weight factor) const {
      return {-weight * factor, set | only(node)};
    }
  };

  /// T ranges over the subsets of `free`, and always holds `fixed`.
  void expand(SubsetTable& sums, Subset set, Weight graphs, Subset free, Subset fixed = 0) {
    others.clear();
    for_each_member(free, [&](std::size_t v) { others.push_back(v); });
    lower_count = std::min(others.size(), others.size() / 2 + 2);
    lower.assign(1, {kUnitWeight, 0});
    upper.assign(1, {-graphs, set});
    for_each_member(fixed,
                    [&](std::size_t v) { upper[0] = upper[0].with(v, from_log(sums.at(v, set))); });
    for (std::size_t i = 0; i < others.size(); ++i) {
      const Weight factor = from_log(sums.at(others[i], set));
      std::vector<Term>& half = i < lower_count ? lower : upper;
      const std::size_t size = half.size();
      half.resize(2 * size);
      for (std::size_t j = 0; j < size; ++j) half[size + j] = half[j].with(others[i], factor);
    }
    skips_first = fixed == 0;
  }

  /// Runs visit(lower index, target, term on the target's scale) for the non-empty T of upper[j].
  template <class Visit>
  void for_each(std::size_t j, Weight* targets, Visit&& visit) const {
    const Weight high = upper[j].weight;
    targets += upper[j].set;
    for (std::size_t i = j == 0 && skips_first; i < lower.size(); ++i) {
      Weight& target = targets[lower[i].set];
      visit(i, target, on_scale(high * lower[i].weight, target.exponent));
    }
  }

  std::vector<std::size_t> others;
  std::size_t lower_count = 0;
  std::vector<Term> lower, upper;
  bool skips_first = true;
};

/// The sets of one size do not depend on each other, so threads share them in this many tasks.
/// It is fixed so that the order of each sum is.
constexpr std::size_t kTaskBits = 4, kTasks = only(kTaskBits);

std::vector<std::vector<Subset>> possible_sets_by_size(const std::vector<Weight>& graphs) {
  std::vector<std::vector<Subset>> sets(std::bit_width(graphs.size()));
  for (Subset set = 0; set < graphs.size(); ++set) {
    if (graphs[set].exponent > kZeroWeight.exponent / 2) sets[std::popcount(set)].push_back(set);
  }
  return sets;
}

/// H for every set, before any term is added. The exponent is that of the heaviest ordering.
std::vector<Weight> empty_sums(SubsetTable& sums) {
  std::vector<Weight> graphs(only(sums.nodes()), kZeroWeight);
  graphs[0] = kUnitWeight;
  for (Subset set = 1; set < graphs.size(); ++set) {
    if (set % 4096 == 0) checkpoint();
    for_each_member(set, [&](std::size_t sink) {
      const Subset rest = set ^ only(sink);
      const std::int64_t exponent = graphs[rest].exponent + from_log(sums.at(sink, rest)).exponent;
      graphs[set].exponent = std::max(graphs[set].exponent, exponent);
    });
  }
  return graphs;
}

/// Adds the terms of `sets`, all of one size, to their supersets. A task owns the supersets that
/// share their highest bits.
void add_terms(SubsetTable& sums, const std::vector<Subset>& sets, int threads, Weight* graphs) {
  const std::size_t low = sums.nodes() - std::min(sums.nodes() / 4, kTaskBits);
  const Subset low_nodes = only(low) - 1, tasks = only(sums.nodes() - low);
  parallel_for(tasks, threads, [&](std::size_t task, int) {
    const Subset high = (tasks - 1 - task) << low;  // the longest task first
    Terms terms;
    std::size_t done = 0;
    for (const Subset set : sets) {
      if ((set & ~low_nodes & ~high) != 0) continue;
      if (++done % 16 == 0) checkpoint();
      terms.expand(sums, set, graphs[set], low_nodes & ~set, high & ~set);
      for (std::size_t j = 0; j < terms.upper.size(); ++j) {
        terms.for_each(j, graphs,
                       [](std::size_t, Weight& target, double term) { target.mantissa += term; });
      }
    }
  });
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

/// Turns the mantissa of a set into the derivative of log H(all) by it, as those of its supersets
/// already are, and adds the edges of the nodes whose non-descendants it may be.
struct Differentiator {
  void finish(SubsetTable& sums, Subset set, Weight* graphs) {
    terms.expand(sums, set, graphs[set], (only(sums.nodes()) - 1) & ~set);
    by_lower.assign(terms.lower.size(), 0);
    by_upper.resize(terms.upper.size());
    double total = 0;
    for (std::size_t j = 0; j < by_upper.size(); ++j) {
      double sum = 0;
      terms.for_each(j, graphs, [&](std::size_t i, const Weight& target, double term) {
        const double part = target.mantissa * term;
        by_lower[i] += part;
        sum += part;
      });
      total += by_upper[j] = sum;
    }
    graphs[set].mantissa = total / graphs[set].mantissa;
    for (std::size_t i = 0; i < terms.others.size(); ++i) {
      const double probability = i < terms.lower_count
                                     ? sum_with_bit(by_lower, i)
                                     : sum_with_bit(by_upper, i - terms.lower_count);
      add_edges(sums, terms.others[i], set, probability, edges);
    }
  }

  Terms terms;
  std::vector<double> by_lower, by_upper, edges;
};

}  // namespace

std::vector<double> exact_edge_probabilities(const Model& model) {
  SubsetTable sums = model.tabulate();
  sums.for_each_row([&](std::size_t, double* row) {
    const double highest = *std::max_element(row, row + sums.row_size());
    for (std::size_t i = 0; i < sums.row_size(); ++i) row[i] -= highest;
  });
  sums.fold_subsets(log_add);

  const std::size_t nodes = model.nodes();
  std::vector<Weight> graphs = empty_sums(sums);
  const auto layers = possible_sets_by_size(graphs);
  const auto threads = [&](std::size_t size) {
    return threads_for(layers[size].size() * (100.0 + only(nodes - size)));
  };
  for (std::size_t size = 0; size < nodes; ++size) {
    add_terms(sums, layers[size], threads(size), graphs.data());
  }

  graphs.back().mantissa = 1 / graphs.back().mantissa;
  std::vector<Differentiator> parts(kTasks);
  for (Differentiator& part : parts) part.edges.resize(nodes * nodes);
  for (std::size_t size = nodes; size-- > 0;) {
    const std::vector<Subset>& sets = layers[size];
    parallel_for(kTasks, threads(size), [&](std::size_t task, int) {
      for (std::size_t i = sets.size() * task / kTasks; i < sets.size() * (task + 1) / kTasks;
           ++i) {
        if (i % 16 == 0) checkpoint();
        if (graphs[sets[i]].mantissa != 0) parts[task].finish(sums, sets[i], graphs.data());
      }
    });
  }
  std::vector<double> edges(nodes * nodes);
  for (const Differentiator& part : parts) {
    for (std::size_t i = 0; i < edges.size(); ++i) edges[i] += part.edges[i];
  }
  return edges;
}

}  // namespace evidens::networks
