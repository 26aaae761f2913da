#include "networks/exact.hpp"

namespace evidens::networks {
namespace {

/// The parents among `allowed` that give a node its best score: those it cannot do without.
Parents best_parents(SubsetTable& best, std::size_t node, Subset allowed) {
  const double score = best.at(node, allowed);
  Parents parents;
  for_each_member(allowed, [&](std::size_t member) {
    if (best.at(node, allowed ^ only(member)) >= score - kTie / 100) {
      allowed ^= only(member);
    } else {
      parents.push_back(member);
    }
  });
  return parents;
}

}  // namespace

Graph exact_search(const Model& model) {
  SubsetTable best = model.tabulate();
  best.fold_subsets([](double a, double b) { return std::max(a, b); });

  const Subset everything = only(model.nodes()) - 1;
  std::vector<double> optimum(everything + 1);
  const auto ending_in = [&](Subset set, std::size_t sink) {
    return optimum[set ^ only(sink)] + best.at(sink, set ^ only(sink));
  };
  for (Subset set = 1; set <= everything; ++set) {
    if (set % 4096 == 0) checkpoint();
    double highest = kImpossible;
    for_each_member(set, [&](std::size_t v) { highest = std::max(highest, ending_in(set, v)); });
    optimum[set] = highest;
  }

  Graph graph(model.nodes());
  for (Subset set = everything; set;) {
    std::size_t sink = std::countr_zero(set);
    for_each_member(set, [&](std::size_t v) {
      if (ending_in(set, v) >= optimum[set] - kTie / 100) sink = v;
    });
    set ^= only(sink);
    graph[sink] = best_parents(best, sink, set);
  }
  return graph;
}

}  // namespace evidens::networks
