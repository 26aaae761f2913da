#include "networks/mcmc.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "support/random.hpp"

namespace evidens::networks {
namespace {

constexpr std::size_t kLargestPool = 24;
constexpr double kLeastChance = 0.015;

/// The chances that a node is a parent of an edge's tail alone, and of its head alone.
struct Roles {
  double tail, head;
  double both() const { return 1 - tail - head; }
};

/// Metropolis-Hastings moves on one graph. Cycles are looked for only once a move's score passes.
class Walker {
 public:
  Walker(Graph start, const Graph& nearby, Scorer& scorer, RandomStream& random)
      : graph(std::move(start)),
        nearby_(&nearby),
        scorer_(&scorer),
        random_(&random),
        marks_(graph.size()) {
    for (std::size_t v = 0; v < graph.size(); ++v) scores_.push_back(scorer.family(v, graph[v]));
  }

  void step(double power) {
    const std::size_t child = random_->below(graph.size()), kind = random_->below(16);
    const Parents& nearby = (*nearby_)[child];
    if (kind < 9) {
      const bool near = kind >= 3 && !nearby.empty();
      const std::size_t parent = near ? nearby[random_->below(nearby.size())] : other_than(child);
      return toggle_parent(child, parent, power);
    }
    if (graph[child].empty()) return;
    const std::size_t parent = graph[child][random_->below(graph[child].size())];
    if (kind < 11) return exchange_parent(child, parent, power);
    kind < 14 ? reverse(parent, child, power) : rewire(parent, child, power);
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

  /// Both nodes must be nearby, or the move could not be undone.
  void exchange_parent(std::size_t child, std::size_t parent, double power) {
    const Parents& nearby = (*nearby_)[child];
    if (!std::ranges::binary_search(nearby, parent)) return;
    const std::size_t other = nearby[random_->below(nearby.size())];
    if (contains(graph[child], other)) return;
    first_ = graph[child];
    toggle(first_, parent);
    toggle(first_, other);
    offer(child, other, power);
  }

  void reverse(std::size_t parent, std::size_t child, double power) {
    first_ = graph[parent];
    second_ = graph[child];
    toggle(first_, child);
    toggle(second_, parent);
    offer_reversal(parent, child, power, 0);
  }

  /// Reverses an edge, and deals the other parents of its ends anew: each to one end or to both.
  /// This crosses in one step between classes that single changes join only through poor graphs.
  void rewire(std::size_t parent, std::size_t child, double power) {
    pool_.clear();
    std::ranges::set_union(graph[parent], graph[child], std::back_inserter(pool_));
    toggle(pool_, parent);
    if (pool_.size() > kLargestPool) return;
    double ratio = 1;
    weigh_roles(parent, child, power);
    for (std::size_t i = 0; i < pool_.size(); ++i) {
      const bool above = contains(graph[parent], pool_[i]),
                 below = contains(graph[child], pool_[i]);
      ratio *= above && below ? roles_[i].both() : above ? roles_[i].tail : roles_[i].head;
    }
    weigh_roles(child, parent, power);
    first_.clear();
    second_.clear();
    for (std::size_t i = 0; i < pool_.size(); ++i) {
      const double draw = random_->uniform();
      const bool tail_only = draw < roles_[i].tail, head_only = draw > 1 - roles_[i].head;
      ratio /= tail_only ? roles_[i].tail : head_only ? roles_[i].head : roles_[i].both();
      if (!tail_only) first_.push_back(pool_[i]);
      if (!head_only) second_.push_back(pool_[i]);
    }
    toggle(first_, child);
    offer_reversal(parent, child, power, std::log(ratio));
  }

  /// The chances of each pool member's roles under the edge tail -> head, from what either end
  /// gains by dropping it when both have the whole pool. Constraints may leave them uniform.
  void weigh_roles(std::size_t tail, std::size_t head, double power) {
    first_ = second_ = pool_;
    toggle(second_, tail);
    const double tail_score = scorer_->family(tail, first_);
    const double head_score = scorer_->family(head, second_);
    const auto odds_of_dropping = [&](std::size_t node, Parents& all, double score, auto member) {
      if (score == kImpossible) return 1.0;
      toggle(all, member);
      const double gain = scorer_->family(node, all) - score;
      toggle(all, member);
      return std::exp(std::clamp(power * gain, -30.0, 30.0));
    };
    roles_.clear();
    for (const std::size_t member : pool_) {
      const double tail_only = odds_of_dropping(head, second_, head_score, member);
      const double head_only = odds_of_dropping(tail, first_, tail_score, member);
      const double scale = (1 - 3 * kLeastChance) / (1 + tail_only + head_only);
      roles_.push_back({kLeastChance + scale * tail_only, kLeastChance + scale * head_only});
    }
  }

  /// Offers `first_` as the parents of `parent`, now with `child`, and `second_` as the child's.
  void offer_reversal(std::size_t parent, std::size_t child, double power, double log_proposals) {
    const double parent_score = scorer_->family(parent, first_);
    const double child_score = scorer_->family(child, second_);
    const double gain = (parent_score - scores_[parent]) + (child_score - scores_[child]);
    const double picks = static_cast<double>(graph[child].size()) / first_.size();
    if (!accepts(power * gain + log_proposals + std::log(picks))) return;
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

  const Graph* nearby_;
  Scorer* scorer_;
  RandomStream* random_;
  std::vector<double> scores_;
  Parents first_, second_, pool_;
  std::vector<Roles> roles_;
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

void run_chain(Scorer& scorer, RandomStream random, const Proposals& proposals, Graph* graphs,
               std::size_t steps, double* frequencies) {
  const std::vector<double>& powers = proposals.powers;
  const std::size_t nodes = graphs[0].size(), stride = nodes > 1 ? 4 * nodes : 0;
  const std::size_t rounds = 1 + steps / (4 * nodes);
  std::vector<Walker> ladder;
  for (std::size_t rung = 0; rung < powers.size(); ++rung) {
    ladder.emplace_back(graphs[rung], proposals.nearby, scorer, random);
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

std::vector<double> sample_edges(const Model& model, const Proposals& proposals,
                                 std::vector<Graph>& graphs, std::size_t steps,
                                 std::uint64_t seed) {
  const std::size_t rungs = proposals.powers.size();
  const std::size_t chains = graphs.size() / rungs, pairs = model.nodes() * model.nodes();
  const int threads = threads_for(50.0 * steps * graphs.size());
  std::vector<double> frequencies(chains * pairs);
  std::vector<std::optional<Scorer>> scorers(threads);
  parallel_for(chains, threads, [&](std::size_t chain, int worker) {
    if (!scorers[worker])
      scorers[worker].emplace(model, std::min<std::size_t>(model.nodes() + 6, 18));
    run_chain(*scorers[worker], RandomStream(seed, chain), proposals, &graphs[chain * rungs], steps,
              &frequencies[chain * pairs]);
  });
  return frequencies;
}

}  // namespace evidens::networks
