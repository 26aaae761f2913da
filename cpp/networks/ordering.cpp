#include <numeric>

#include "networks/local_search.hpp"

namespace evidens::networks {
namespace {

constexpr std::size_t kShakenNodes = 3;
/// A node stops travelling once it has added this many edges. Beyond, families are large and poor.
constexpr std::ptrdiff_t kMostExtraEdges = 6;

void shuffle(std::vector<std::size_t>& nodes, RandomStream& random) {
  for (std::size_t i = nodes.size(); i > 1; --i) std::swap(nodes[i - 1], nodes[random.below(i)]);
}

std::vector<std::size_t> shuffled_nodes(std::size_t count, RandomStream& random) {
  std::vector<std::size_t> nodes(count);
  std::iota(nodes.begin(), nodes.end(), 0);
  shuffle(nodes, random);
  return nodes;
}

/// A graph with an ordering of its nodes in which parents come first. A node moves by swapping
/// with its neighbours, and a swap changes only those two families, most often neither.
class Ordering {
 public:
  Ordering(Families families, FamilyCache& cache, RandomStream& random)
      : graph(std::move(families)),
        order_(topological_order(graph)),
        place_(graph.size()),
        cache_(&cache),
        random_(&random) {
    for (std::size_t i = 0; i < order_.size(); ++i) place_[order_[i]] = i;
  }

  /// Moves a node to its best place, drawing among ties so that the ordering keeps drifting.
  void settle(std::size_t node) {
    const std::vector<Swap> early = sweep(node, 0), late = sweep(node, order_.size() - 1);
    double best = 0;
    for (const auto* swaps : {&early, &late}) {
      for (const Swap& swap : *swaps) best = std::max(best, swap.gain);
    }
    // Each swap stands for the run of places up to the next.
    const std::vector<Swap>* side = nullptr;
    std::size_t index = 0, ties = 0;
    for (const auto* swaps : {&early, &late}) {
      for (std::size_t i = 0; i < swaps->size(); ++i) {
        if ((*swaps)[i].gain >= best - kTie && random_->below(++ties) == 0) {
          side = swaps;
          index = i;
        }
      }
    }
    if (!side) return;
    const auto [low, high] = std::minmax((*side)[index].first, (*side)[index].last);
    apply(node, *side, index, low + random_->below(high - low + 1));
  }

  /// Moves a node past another, whatever that costs, as far as required edges let it.
  void force(std::size_t node, std::size_t other) {
    const std::vector<Swap> swaps = sweep(node, place_[other]);
    apply(node, swaps, swaps.size() - 1, swaps.back().last);
  }

  Families graph;
  /// The ends of every edge that a move has added or removed, with repeats.
  std::vector<std::size_t> touched;

 private:
  /// The state after the moving node has passed `other`, which holds from place `first` to `last`.
  struct Swap {
    std::size_t other;
    FamilyPointer others, own;
    double gain;
    std::size_t first, last;
  };

  /// Takes the best toggle of an allowed parent until none gains.
  template <class Allowed>
  FamilyPointer climb(std::size_t node, FamilyPointer family, Allowed allowed) {
    for (;;) {
      const auto best = std::ranges::find_if(family->improving, allowed);
      if (best == family->improving.end()) return family;
      FamilyPointer next = cache_->toggled(node, *family, *best);
      if (next->score <= family->score) return family;
      family = std::move(next);
    }
  }

  /// The swaps that change a family as `node` travels to `end`, after one for staying put.
  std::vector<Swap> sweep(std::size_t node, std::size_t end) {
    const std::size_t start = place_[node];
    const bool rising = end < start;
    std::vector<Swap> swaps{{node, graph[node], graph[node], 0, start, start}};
    std::ptrdiff_t extra_edges = 0;
    for (std::size_t place = start; place != end && extra_edges <= kMostExtraEdges;) {
      place = rising ? place - 1 : place + 1;
      const std::size_t other = order_[place];
      const Swap& last = swaps.back();
      // `ahead` may no longer have `behind` as a parent, and `behind` may now have `ahead`.
      const std::size_t ahead = rising ? node : other, behind = rising ? other : node;
      const FamilyPointer &loser = rising ? last.own : graph[other],
                          &winner = rising ? graph[other] : last.own;
      const bool linked = contains(loser->parents, behind);
      if (!linked && winner->gain[ahead] <= kTie) {
        swaps.back().last = place;
        continue;
      }
      if (linked && loser->gain[behind] == kImpossible) break;
      const auto before = [&](std::size_t u) { return place_[u] < place && u != node; };
      FamilyPointer lost =
          linked ? climb(ahead, cache_->toggled(ahead, *loser, behind), before) : loser;
      FamilyPointer won =
          climb(behind, winner, [&](std::size_t u) { return u == ahead || before(u); });
      const double gain = last.gain + (lost->score - loser->score) + (won->score - winner->score);
      extra_edges += std::ssize(lost->parents) - std::ssize(loser->parents) +
                     std::ssize(won->parents) - std::ssize(winner->parents);
      if (!rising) std::swap(lost, won);
      swaps.push_back({other, std::move(won), std::move(lost), gain, place, place});
    }
    return swaps;
  }

  void apply(std::size_t node, const std::vector<Swap>& swaps, std::size_t last, std::size_t end) {
    for (std::size_t i = 1; i <= last; ++i) replace(swaps[i].other, swaps[i].others);
    replace(node, swaps[last].own);
    for (std::size_t place = place_[node]; place != end;) {
      const std::size_t next = end < place ? place - 1 : place + 1;
      order_[place] = order_[next];
      place_[order_[place]] = place;
      place = next;
    }
    order_[end] = node;
    place_[node] = end;
  }

  void replace(std::size_t node, const FamilyPointer& family) {
    if (family->parents == graph[node]->parents) return;
    touched.push_back(node);
    std::ranges::set_symmetric_difference(family->parents, graph[node]->parents,
                                          std::back_inserter(touched));
    graph[node] = family;
  }

  std::vector<std::size_t> order_, place_;
  FamilyCache* cache_;
  RandomStream* random_;
};

/// A node with its parents and children.
std::vector<std::size_t> neighbourhood(const Families& graph, std::size_t node) {
  std::vector<std::size_t> nodes = graph[node]->parents;
  for (std::size_t other = 0; other < graph.size(); ++other) {
    if (other == node || contains(graph[other]->parents, node)) nodes.push_back(other);
  }
  return nodes;
}

/// Settles the touched nodes, and those that this touches, until two rounds gain nothing.
void repair(Ordering& ordering, RandomStream& random) {
  double score = total_score(ordering.graph);
  for (std::size_t idle = 0; idle < 2; ++idle) {
    checkpoint();
    std::ranges::sort(ordering.touched);
    ordering.touched.erase(std::ranges::unique(ordering.touched).begin(), ordering.touched.end());
    std::vector<std::size_t> nodes = ordering.touched;
    shuffle(nodes, random);
    for (const std::size_t node : nodes) ordering.settle(node);
    if (const double next = total_score(ordering.graph); next > score + kTie) {
      score = next;
      idle = 0;
    }
  }
}

}  // namespace

Families reorder(Families graph, FamilyCache& cache, RandomStream& random, std::size_t patience) {
  Ordering ordering(std::move(graph), cache, random);
  double best = total_score(ordering.graph);
  for (std::size_t idle = 0; idle < patience;) {
    checkpoint();
    for (const std::size_t node : shuffled_nodes(ordering.graph.size(), random)) {
      ordering.settle(node);
    }
    const double score = total_score(ordering.graph);
    idle = score > best + kTie ? 0 : idle + 1;
    best = std::max(best, score);
  }
  return ordering.graph;
}

Families shake(Families graph, FamilyCache& cache, RandomStream& random) {
  const std::size_t nodes = graph.size();
  Ordering kept(std::move(graph), cache, random);
  for (const std::size_t centre : shuffled_nodes(nodes, random)) {
    Ordering trial = kept;
    std::vector<std::size_t> group = neighbourhood(trial.graph, centre);
    shuffle(group, random);
    for (std::size_t i = 0; i < std::min(group.size(), kShakenNodes); ++i) {
      trial.force(group[i], group[random.below(group.size())]);
    }
    repair(trial, random);
    trial.touched.clear();
    if (total_score(trial.graph) >= total_score(kept.graph) - kTie) kept = std::move(trial);
  }
  return kept.graph;
}

}  // namespace evidens::networks
