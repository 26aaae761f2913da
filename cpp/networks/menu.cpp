#include "networks/menu.hpp"

namespace evidens::networks {
namespace {

/// How far below its best subset's score an entry may be.
constexpr double kSlack = 7;
/// Single steps add a parent readily enough if it loses less than this.
constexpr double kSmallLoss = 4;

}  // namespace

Menu::Menu(const Model& model, Scorer& scorer, std::size_t node, const Parents& nearby,
           const std::vector<Graph>& seen) {
  const Parents& required = model.required[node];
  std::ranges::set_difference(nearby, required, std::back_inserter(candidates));
  const Subset sets = only(candidates.size());
  // A set is scored if its reach is positive, and passes one less on to its extensions.
  std::vector<int> reach(sets);
  reach[0] = 3;
  for (const Graph& graph : seen) reach[members_of(graph[node])] = 3;
  std::vector<double> best(sets, kImpossible);
  for (Subset set = 0; set < sets; ++set) {
    for_each_member(set, [&](std::size_t bit) {
      best[set] = std::max(best[set], best[set ^ only(bit)]);
      reach[set] = std::max(reach[set], reach[set ^ only(bit)] - 1);
    });
    if (reach[set] == 0) continue;
    checkpoint();
    const double score = scorer.family(node, replaced(required, set));
    if (!(score > best[set] - kSlack)) continue;
    best[set] = std::max(best[set], score);
    reach[set] = std::max(reach[set], 2);
    entries.push_back({set, score, from_log(score - best[0])});
  }
}

const Menu::Entry* Menu::find(const Parents& parents) const {
  const Subset members = members_of(parents);
  const auto found = std::ranges::lower_bound(entries, members, {}, &Entry::members);
  return found != entries.end() && found->members == members ? &*found : nullptr;
}

Parents Menu::replaced(const Parents& parents, Subset members) const {
  Parents result = parents;
  for_each_member(members ^ members_of(parents),
                  [&](auto bit) { toggle(result, candidates[bit]); });
  return result;
}

Subset Menu::members_of(const Parents& parents) const {
  Subset members = 0;
  for (std::size_t bit = 0; bit < candidates.size(); ++bit) {
    if (contains(parents, candidates[bit])) members |= only(bit);
  }
  return members;
}

Parents hidden_pair(Scorer& scorer, std::size_t node, Parents parents, std::size_t breadth) {
  std::vector<double> scores(scorer.nodes());
  scorer.additions(node, parents, scores.data());
  double best = scorer.family(node, parents) - kSmallLoss;
  std::vector<std::size_t> losers;
  for (std::size_t u = 0; u < scores.size(); ++u) {
    if (scores[u] < best && scores[u] > kImpossible) losers.push_back(u);
  }
  std::ranges::stable_sort(losers, [&](auto a, auto b) { return scores[a] > scores[b]; });
  Parents pair;
  for (std::size_t i = 0; i < std::min(breadth, losers.size()); ++i) {
    checkpoint();
    toggle(parents, losers[i]);
    scorer.additions(node, parents, scores.data());
    toggle(parents, losers[i]);
    for (std::size_t j = i + 1; j < losers.size(); ++j) {
      if (scores[losers[j]] > best) {
        best = scores[losers[j]];
        pair = {losers[i], losers[j]};
      }
    }
  }
  return pair;
}

}  // namespace evidens::networks
