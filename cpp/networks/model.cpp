#include "networks/model.hpp"

#include <algorithm>

namespace evidens::networks {

double Model::log_prior(std::size_t node, const Parents& parents) const {
  if (parents.size() > max_parents() || !std::ranges::includes(parents, required[node])) {
    return kImpossible;
  }
  double sum = size_prior[parents.size()];
  for (const std::size_t parent : parents) sum += edge_prior[node * nodes() + parent];
  return sum;
}

namespace {

/// Adds one node's log prior to the families that extend `set` by nodes below `end`.
struct PriorAdder {
  void add(Subset set, std::size_t size, std::size_t end, double edges) const {
    double& score = table.at(node, set);
    score = (set & required) == required ? score + edges + model.size_prior[size] : kImpossible;
    if (size == model.max_parents()) return;
    if (end > 12) checkpoint();
    const double* weights = &model.edge_prior[node * model.nodes()];
    for (std::size_t parent = 0; parent < end; ++parent) {
      if (parent != node) add(set | only(parent), size + 1, parent, edges + weights[parent]);
    }
  }

  const Model& model;
  SubsetTable& table;
  std::size_t node;
  Subset required = 0;
};

}  // namespace

SubsetTable Model::tabulate() const {
  SubsetTable table(nodes());
  likelihood->tabulate(max_parents(), table);
  table.for_each_row([&](std::size_t node, double*) {
    PriorAdder adder{*this, table, node};
    for (const std::size_t parent : required[node]) adder.required |= only(parent);
    adder.add(0, 0, nodes(), 0);
  });
  return table;
}

Scorer::Scorer(const Model& model, std::size_t log2_slots)
    : model_(model),
      likelihood_(model.likelihood->clone(Likelihood::Use::often)),
      slots_(only(log2_slots)) {}

double Scorer::family(std::size_t node, const Parents& parents) {
  const std::uint64_t key = hash_family(node, parents);
  Slot& slot = slots_[(key >> 32) & (slots_.size() - 1)];
  if (slot.key != key) {
    const double prior = model_.log_prior(node, parents);
    slot = {key, prior == kImpossible ? prior : prior + likelihood_->family(node, parents)};
  }
  return slot.score;
}

void Scorer::additions(std::size_t node, const Parents& parents, double* scores) {
  const std::size_t nodes = model_.nodes(), size = parents.size();
  if (size >= model_.max_parents()) {
    std::fill_n(scores, nodes, kImpossible);
    return;
  }
  likelihood_->additions(node, parents, scores);
  const double prior =
      model_.log_prior(node, parents) - model_.size_prior[size] + model_.size_prior[size + 1];
  for (std::size_t u = 0; u < nodes; ++u) scores[u] += prior + model_.edge_prior[node * nodes + u];
  for (const std::size_t parent : parents) scores[parent] = kImpossible;
  scores[node] = kImpossible;
}

std::vector<double> family_scores(const Likelihood& likelihood, const Graph& graph) {
  const int threads = threads_for(likelihood.nanoseconds() * graph.size());
  std::vector<std::unique_ptr<Likelihood>> clones(threads);
  std::vector<double> scores(graph.size());
  parallel_for(graph.size(), threads, [&](std::size_t node, int worker) {
    if (!clones[worker]) clones[worker] = likelihood.clone(Likelihood::Use::once);
    scores[node] = clones[worker]->family(node, graph[node]);
  });
  return scores;
}

std::uint64_t hash_family(std::size_t node, const Parents& parents) {
  std::uint64_t hash = (node + 1) * 0x9e3779b97f4a7c15;
  for (const std::size_t parent : parents) {
    hash = ((hash ^ (hash >> 29)) + parent + 1) * 0xbf58476d1ce4e5b9;
  }
  return hash | 1;
}

bool contains(const Parents& parents, std::size_t node) {
  return std::ranges::find(parents, node) != parents.end();
}

void toggle(Parents& parents, std::size_t node) {
  const auto place = std::ranges::lower_bound(parents, node);
  if (place != parents.end() && *place == node) {
    parents.erase(place);
  } else {
    parents.insert(place, node);
  }
}

}  // namespace evidens::networks
