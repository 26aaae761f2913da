#include "networks/sampler.hpp"

#include <numeric>
#include <set>
#include <utility>

#include "networks/block.hpp"

namespace evidens::networks {
namespace {

/// One block for this many single steps gives the two kinds of move about equal time.
constexpr std::size_t kStepsPerBlock = 150;
/// A block grows from the least size, one node at a time, each with this chance.
constexpr std::size_t kSmallestBlock = 4;
constexpr double kGrowthChance = 0.65;
/// Drawing from a block costs far less than preparing it.
constexpr int kDrawsPerBlock = 2;
/// The look for hidden pairs tries this many first members in all.
constexpr std::size_t kPairTrials = 5000;
/// They join blocks about as readily as the ends of a certain edge.
constexpr double kPairAffinity = 0.02;

/// Metropolis-Hastings moves on one graph. Cycles are looked for only once a move's score passes.
class Walker {
 public:
  Walker(Graph& graph, const std::vector<Menu>& menus, Scorer& scorer, RandomStream& random)
      : graph_(graph), menus_(menus), scorer_(scorer), random_(random), marks_(graph.size()) {
    for (std::size_t v = 0; v < graph.size(); ++v) scores_.push_back(scorer.family(v, graph[v]));
  }

  /// Changes one edge. Adding any node and removing any parent undo each other, so they must be
  /// tried equally often. That pair renews the many weak edges of a wide table quickly.
  void step() {
    const std::size_t child = random_.below(graph_.size()), kind = random_.below(16);
    const Parents& candidates = menus_[child].candidates;
    const double others = graph_.size() - 1, size = graph_[child].size();
    if (kind < 4) {
      if (!candidates.empty()) toggle_parent(child, any_of(candidates), 1);
    } else if (kind < 7) {
      const std::size_t parent = other_than(child);
      if (!contains(graph_[child], parent)) toggle_parent(child, parent, others / (size + 1));
    } else if (size > 0) {
      const std::size_t parent = any_of(graph_[child]);
      if (kind < 10) return toggle_parent(child, parent, size / others);
      if (kind < 12) return exchange_parent(child, parent);
      reverse(parent, child);
    }
  }

  /// Offers new parents to all of `nodes` at once. The menus' scores leave out the parents that
  /// are no candidates, so the true scores decide.
  void redraw(const Parents& nodes) {
    block_.prepare(graph_, menus_, nodes);
    const Parents& members = block_.members();
    double log_chance = block_.log_chance(block_.current());
    Graph parents(members.size());
    std::vector<double> scores(members.size());
    for (int draw = 0; draw < kDrawsPerBlock; ++draw) {
      const Block::Choice choice = block_.draw(random_);
      double gain = 0;
      for (std::size_t i = 0; i < members.size(); ++i) {
        parents[i] = menus_[members[i]].replaced(graph_[members[i]], choice[i]->members);
        scores[i] = scorer_.family(members[i], parents[i]);
        gain += scores[i] - scores_[members[i]];
      }
      const double new_log_chance = block_.log_chance(choice);
      if (!accepts(gain + log_chance - new_log_chance, 1)) continue;
      log_chance = new_log_chance;
      for (std::size_t i = 0; i < members.size(); ++i) {
        graph_[members[i]].swap(parents[i]);
        scores_[members[i]] = scores[i];
      }
    }
  }

 private:
  std::size_t any_of(const Parents& nodes) { return nodes[random_.below(nodes.size())]; }

  std::size_t other_than(std::size_t node) {
    const std::size_t other = random_.below(graph_.size() - 1);
    return other + (other >= node);
  }

  /// `back` is the chance of proposing the way back, over that of proposing this move.
  bool accepts(double gain, double back) {
    return gain > -45 && random_.uniform() < back * std::exp(gain);
  }

  /// Whether `target` is among `parents` or their ancestors.
  bool reaches(const Parents& parents, std::size_t target) {
    ++mark_;
    stack_ = parents;
    while (!stack_.empty()) {
      const std::size_t node = stack_.back();
      stack_.pop_back();
      if (node == target) return true;
      for (const std::size_t parent : graph_[node]) {
        if (std::exchange(marks_[parent], mark_) != mark_) stack_.push_back(parent);
      }
    }
    return false;
  }

  /// Offers `first_` as the parents of `child`, of which only `added` may be new.
  void offer(std::size_t child, std::size_t added, double back) {
    const double score = scorer_.family(child, first_);
    if (!accepts(score - scores_[child], back)) return;
    if (!contains(graph_[child], added) && reaches(graph_[added], child)) return;
    graph_[child].swap(first_);
    scores_[child] = score;
  }

  void toggle_parent(std::size_t child, std::size_t parent, double back) {
    first_ = graph_[child];
    toggle(first_, parent);
    offer(child, parent, back);
  }

  /// Both nodes must be candidates, or the move could not be undone.
  void exchange_parent(std::size_t child, std::size_t parent) {
    const Parents& candidates = menus_[child].candidates;
    if (!contains(candidates, parent)) return;
    const std::size_t other = any_of(candidates);
    if (contains(graph_[child], other)) return;
    first_ = graph_[child];
    toggle(first_, parent);
    toggle(first_, other);
    offer(child, other, 1);
  }

  void reverse(std::size_t parent, std::size_t child) {
    first_ = graph_[parent];
    second_ = graph_[child];
    toggle(first_, child);
    toggle(second_, parent);
    const double parent_score = scorer_.family(parent, first_);
    const double child_score = scorer_.family(child, second_);
    const double gain = (parent_score - scores_[parent]) + (child_score - scores_[child]);
    const double back = static_cast<double>(graph_[child].size()) / first_.size();
    if (!accepts(gain, back) || reaches(second_, parent)) return;
    graph_[parent].swap(first_);
    graph_[child].swap(second_);
    scores_[parent] = parent_score;
    scores_[child] = child_score;
  }

  Graph& graph_;
  const std::vector<Menu>& menus_;
  Scorer& scorer_;
  RandomStream& random_;
  Block block_;
  std::vector<double> scores_;
  Parents first_, second_;
  std::vector<std::size_t> stack_, marks_;
  std::size_t mark_ = 0;
};

/// Draws the first node by its entry in `totals`, and each other by its affinity for those so far.
/// The graph plays no part, so the same block is as likely to be drawn for the way back.
Parents grow_block(const std::vector<double>& affinity, const std::vector<double>& totals,
                   RandomStream& random) {
  const std::size_t nodes = totals.size();
  std::size_t size = kSmallestBlock;
  while (size < kLargestBlock && random.uniform() < kGrowthChance) ++size;
  Parents block;
  std::vector<double> pull(nodes);
  while (block.size() < size) {
    const std::vector<double>& weights = block.empty() ? totals : pull;
    const double total = std::reduce(weights.begin(), weights.end());
    if (!(total > 0)) break;
    block.push_back(pick(nodes, total, random, [&](std::size_t node) { return weights[node]; }));
    for (std::size_t v = 0; v < nodes; ++v) pull[v] += affinity[block.back() * nodes + v];
    for (const std::size_t member : block) pull[member] = 0;
  }
  return block;
}

}  // namespace

Sampler::Sampler(Model model, std::vector<Graph> starts)
    : model_(std::move(model)),
      graphs_(std::move(starts)),
      scorers_(std::min<std::size_t>(graphs_.size(), max_threads())) {}

template <class Work>
void Sampler::share(std::size_t tasks, Work work) {
  parallel_for(tasks, static_cast<int>(scorers_.size()), [&](std::size_t task, int worker) {
    if (!scorers_[worker]) scorers_[worker].emplace(model_, std::min<std::size_t>(nodes() + 6, 18));
    work(task, *scorers_[worker]);
  });
}

/// The first call looks for them, both alone and on top of the first chain's parents.
void Sampler::add_hidden_pairs(Guide& guide) {
  if (hidden_.empty()) {
    hidden_.resize(nodes());
    share(nodes(), [&](std::size_t node, Scorer& scorer) {
      for (const Parents& parents : std::set{model_.required[node], graphs_[0][node]}) {
        const Parents pair = hidden_pair(scorer, node, parents, kPairTrials / nodes());
        hidden_[node].insert(hidden_[node].end(), pair.begin(), pair.end());
      }
    });
  }
  for (std::size_t node = 0; node < nodes(); ++node) {
    for (const std::size_t other : hidden_[node]) {
      if (!contains(guide.nearby[node], other)) toggle(guide.nearby[node], other);
      guide.affinity[node * nodes() + other] += kPairAffinity;
    }
  }
}

std::vector<double> Sampler::run(std::size_t steps, Guide guide, std::uint64_t seed) {
  const std::size_t count = nodes(), stride = count > 1 ? 4 * count : 0;
  const std::size_t sweeps = 1 + steps / (4 * count);
  add_hidden_pairs(guide);
  std::vector<Menu> menus(count);
  share(count, [&](std::size_t node, Scorer& scorer) {
    menus[node] = Menu(model_, scorer, node, guide.nearby[node], graphs_);
  });
  std::vector<double> totals(count), frequencies(graphs_.size() * count * count);
  for (std::size_t i = 0; i < count * count; ++i) totals[i / count] += guide.affinity[i];
  share(graphs_.size(), [&](std::size_t chain, Scorer& scorer) {
    RandomStream random(seed, chain);
    Walker walker(graphs_[chain], menus, scorer, random);
    for (std::size_t sweep = 0, done = 0; sweep < sweeps; ++sweep) {
      for (std::size_t step = 0; step < stride; ++step) {
        if (++done % 16 == 0) checkpoint();
        walker.step();
        if (done % kStepsPerBlock == 0) walker.redraw(grow_block(guide.affinity, totals, random));
      }
      for (std::size_t child = 0; child < count; ++child) {
        for (const std::size_t parent : graphs_[chain][child]) {
          ++frequencies[(chain * count + parent) * count + child];
        }
      }
    }
  });
  for (double& frequency : frequencies) frequency /= static_cast<double>(sweeps);
  return frequencies;
}

}  // namespace evidens::networks
