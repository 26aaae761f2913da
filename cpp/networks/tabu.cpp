#include <deque>

#include "networks/local_search.hpp"

namespace evidens::networks {
namespace {

/// Which nodes lie above which, as rows of bits.
class Ancestry {
 public:
  explicit Ancestry(std::size_t nodes) : words_((nodes + 63) / 64), bits_(nodes * words_) {}

  void rebuild(const Families& graph) {
    std::ranges::fill(bits_, 0);
    for (const std::size_t node : topological_order(graph)) {
      std::uint64_t* row = &bits_[node * words_];
      for (const std::size_t parent : graph[node]->parents) {
        const std::uint64_t* above = &bits_[parent * words_];
        for (std::size_t word = 0, end = words_; word < end; ++word) row[word] |= above[word];
        row[parent / 64] |= std::uint64_t{1} << (parent % 64);
      }
    }
  }

  bool leads(std::size_t from, std::size_t to) const {
    return (bits_[to * words_ + from / 64] >> (from % 64)) & 1;
  }

 private:
  std::size_t words_;
  std::vector<std::uint64_t> bits_;
};

/// Toggles the edge parent -> child, and for a reversal adds the opposite one.
struct Move {
  std::size_t parent = 0, child = 0;
  bool reversal = false;
  double gain = kImpossible;
};

class Tabu {
 public:
  explicit Tabu(std::size_t nodes) : ancestry_(nodes) {}

  /// The best move that keeps the graph acyclic. A recent pair of nodes may be touched again only
  /// for a gain above `deficit`, which makes a new best graph.
  Move best_move(const Families& graph, double deficit) {
    ancestry_.rebuild(graph);
    Move best;
    const auto offer = [&](const Move& move) {
      if (move.gain > best.gain + kTie && is_acyclic(graph, move) &&
          (move.gain > deficit + kTie || !is_recent(move))) {
        best = move;
      }
    };
    for (std::size_t child = 0; child < graph.size(); ++child) {
      const Family& family = *graph[child];
      for (const std::size_t parent : family.parents) {
        offer({parent, child, false, family.gain[parent]});
        offer({parent, child, true, family.gain[parent] + graph[parent]->gain[child]});
      }
      if (family.best_addition <= best.gain + kTie) continue;
      for (std::size_t parent = 0; parent < graph.size(); ++parent) {
        offer({parent, child, false, family.gain[parent]});
      }
    }
    return best;
  }

  void remember(const Move& move) {
    recent_.emplace_back(std::minmax(move.parent, move.child));
    if (recent_.size() > kTenure) recent_.pop_front();
  }

 private:
  static constexpr std::size_t kTenure = 10;

  bool is_recent(const Move& move) const {
    const std::pair<std::size_t, std::size_t> pair = std::minmax(move.parent, move.child);
    return std::ranges::find(recent_, pair) != recent_.end();
  }

  bool is_acyclic(const Families& graph, const Move& move) const {
    if (!move.reversal) return !ancestry_.leads(move.child, move.parent);
    return std::ranges::none_of(graph[move.child]->parents, [&](std::size_t other) {
      return ancestry_.leads(move.parent, other);
    });
  }

  Ancestry ancestry_;
  std::deque<std::pair<std::size_t, std::size_t>> recent_;
};

}  // namespace

Families tabu_search(Families graph, FamilyCache& cache, std::size_t patience) {
  Tabu tabu(graph.size());
  Families best = graph;
  double score = total_score(graph), best_score = score;
  for (std::size_t idle = 0; idle <= patience; ++idle) {
    checkpoint();
    const Move move = tabu.best_move(graph, best_score - score);
    if (move.gain == kImpossible) break;
    tabu.remember(move);
    graph[move.child] = cache.toggled(move.child, *graph[move.child], move.parent);
    if (move.reversal) {
      graph[move.parent] = cache.toggled(move.parent, *graph[move.parent], move.child);
    }
    score = total_score(graph);
    if (score > best_score + kTie) {
      best = graph;
      best_score = score;
      idle = 0;
    }
  }
  return best;
}

}  // namespace evidens::networks
