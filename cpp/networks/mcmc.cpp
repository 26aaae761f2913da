#include "networks/mcmc.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "support/random.hpp"

namespace evidens::networks {
namespace {

/// Metropolis-Hastings moves on one graph. Cycles are looked for only once a move's score passes.
class Walker {
 public:
  Walker(Graph start, Scorer& scorer, RandomStream& random)
      : graph(std::move(start)), scorer_(&scorer), random_(&random), marks_(graph.size()) {
    for (std::size_t v = 0; v < graph.size(); ++v) scores_.push_back(scorer.family(v, graph[v]));
  }

  void step(double power) {
    const std::size_t child = random_->below(graph.size()), kind = random_->below(8);
    if (kind < 3) return toggle_parent(child, other_than(child), power);
    if (kind < 5) return toggle_nearby(child, power);
    if (graph[child].empty()) return;
    const std::size_t parent = graph[child][random_->below(graph[child].size())];
    if (kind < 6) return exchange_parent(child, parent, power);
    rewire(parent, child, power);
  }

  double score() const {
    double sum = 0;
    for (const double term : scores_) sum += term;
    return sum;
  }

  Graph graph;

 private:
  std::size_t other_than(std::size_t node) {
    const std::size_t other = random_->below(graph.size() - 1);
    return other + (other >= node);
  }

  bool accepts(double log_ratio) {
    return log_ratio >= 0 || (log_ratio > -37 && random_->uniform() < std::exp(log_ratio));
  }

  /// Whether `target` is among `parents` or their ancestors.
  bool reaches(const Parents& parents, std::size_t target) {
    ++mark_;
    stack_ = parents;
    while (!stack_.empty()) {
      const std::size_t node = stack_.back();
      stack_.pop_back();
      if (node == target) return true;
      for (const std::size_t parent : graph[node]) {
        if (std::exchange(marks_[parent], mark_) != mark_) stack_.push_back(parent);
      }
    }
    return false;
  }

  /// Offers `first_` as the parents of `child`, of which only `added` may be new.
  void offer(std::size_t child, std::size_t added, double power) {
    const double score = scorer_->family(child, first_);
    if (!accepts(power * (score - scores_[child]))) return;
    if (!contains(graph[child], added) && reaches(graph[added], child)) return;
    graph[child].swap(first_);
    scores_[child] = score;
  }

  void toggle_parent(std::size_t child, std::size_t parent, double power) {
    first_ = graph[child];
    toggle(first_, parent);
    offer(child, parent, power);
  }

  /// Toggles the edge that would shield `node`: from one of its parents to another. The node's own
  /// parents stay as they are, so the move is symmetric.
  void toggle_nearby(std::size_t node, double power) {
    const Parents& parents = graph[node];
    if (parents.size() < 2) return;
    const std::size_t a = random_->below(parents.size()), b = random_->below(parents.size());
    if (a != b) toggle_parent(parents[a], parents[b], power);
  }

  void exchange_parent(std::size_t child, std::size_t parent, double power) {
    const std::size_t other = other_than(child);
    if (contains(graph[child], other)) return;
    first_ = graph[child];
    toggle(first_, parent);
    toggle(first_, other);
    offer(child, other, power);
  }

  /// Deals the other parents of an edge's two ends anew, into `first_` and `second_`: each goes to
  /// one end, the other or both, and leaves its present role with probability `change`.
  void deal(std::size_t parent, std::size_t child, double change) {
    stack_.clear();
    std::ranges::set_union(graph[parent], graph[child], std::back_inserter(stack_));
    first_.clear();
    second_.clear();
    for (const std::size_t node : stack_) {
      if (node == parent) continue;
      std::size_t role = contains(graph[parent], node) + 2 * contains(graph[child], node);
      if (random_->uniform() < change) role = (role + random_->below(2)) % 3 + 1;
      if (role & 1) first_.push_back(node);
      if (role & 2) second_.push_back(node);
    }
  }

  /// Most often reverses an edge, and deals its ends' other parents anew. This crosses in one step
  /// between equivalence classes that single edge changes join only through poor graphs.
  void rewire(std::size_t parent, std::size_t child, double power) {
    const std::size_t kind = random_->below(4);
    const bool reverse = kind > 0;
    deal(parent, child, kind == 1 ? 0.0 : 0.4);
    reverse ? toggle(first_, child) : toggle(second_, parent);
    const double parent_score = scorer_->family(parent, first_);
    const double child_score = scorer_->family(child, second_);
    const double gain = (parent_score - scores_[parent]) + (child_score - scores_[child]);
    const double choices = static_cast<double>((reverse ? first_ : second_).size());
    if (!(gain * power > -45) || !accepts(power * gain + std::log(graph[child].size() / choices))) {
      return;
    }
    graph[parent].swap(first_);
    graph[child].swap(second_);
    if (reaches(graph[parent], parent) || reaches(graph[child], child)) {
      graph[parent].swap(first_);
      graph[child].swap(second_);
      return;
    }
    scores_[parent] = parent_score;
    scores_[child] = child_score;
  }

  Scorer* scorer_;
  RandomStream* random_;
  std::vector<double> scores_;
  Parents first_, second_;
  std::vector<std::size_t> stack_, marks_;
  std::size_t mark_ = 0;
};

/// Offers to trade graphs between neighbouring powers, even and odd pairs in alternate rounds.
void trade(std::vector<Walker>& ladder, const std::vector<double>& powers, std::size_t round,
           RandomStream& random) {
  for (std::size_t rung = round % 2; rung + 1 < ladder.size(); rung += 2) {
    const double gap = ladder[rung].score() - ladder[rung + 1].score();
    if ((powers[rung] - powers[rung + 1]) * gap < random.exponential()) {
      std::swap(ladder[rung], ladder[rung + 1]);
    }
  }
}

void run_chain(Scorer& scorer, RandomStream random, const std::vector<double>& powers,
               Graph* graphs, std::size_t steps, double* frequencies) {
  const std::size_t nodes = graphs[0].size(), stride = nodes > 1 ? 4 * nodes : 0;
  const std::size_t rounds = 1 + steps / (4 * nodes);
  std::vector<Walker> ladder;
  for (std::size_t rung = 0; rung < powers.size(); ++rung) {
    ladder.emplace_back(graphs[rung], scorer, random);
  }
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t rung = 0; rung < ladder.size(); ++rung) {
      checkpoint();
      for (std::size_t step = 0; step < stride; ++step) ladder[rung].step(powers[rung]);
    }
    trade(ladder, powers, round, random);
    for (std::size_t child = 0; child < nodes; ++child) {
      for (const std::size_t parent : ladder[0].graph[child]) ++frequencies[parent * nodes + child];
    }
  }
  for (std::size_t i = 0; i < nodes * nodes; ++i) frequencies[i] /= static_cast<double>(rounds);
  for (std::size_t rung = 0; rung < ladder.size(); ++rung) graphs[rung] = ladder[rung].graph;
}

}  // namespace

std::vector<double> sample_edges(const Model& model, const std::vector<double>& powers,
                                 std::vector<Graph>& graphs, std::size_t steps,
                                 std::uint64_t seed) {
  const std::size_t chains = graphs.size() / powers.size(), pairs = model.nodes() * model.nodes();
  const int threads = threads_for(50.0 * steps * graphs.size());
  std::vector<double> frequencies(chains * pairs);
  std::vector<std::optional<Scorer>> scorers(threads);
  parallel_for(chains, threads, [&](std::size_t chain, int worker) {
    if (!scorers[worker])
      scorers[worker].emplace(model, std::min<std::size_t>(model.nodes() + 6, 20));
    run_chain(*scorers[worker], RandomStream(seed, chain), powers, &graphs[chain * powers.size()],
              steps, &frequencies[chain * pairs]);
  });
  return frequencies;
}

}  // namespace evidens::networks
