#include "networks/local_search.hpp"

namespace evidens::networks {
namespace {

constexpr std::size_t kTabuPatience = 20;
constexpr std::size_t kReorderPatience = 2;
/// Restarts run this many at a time, whatever the number of threads.
constexpr std::size_t kWalkers = 4;
/// A smaller gain is kept, but does not prolong the search.
constexpr double kRealGain = 1;

Families descend(Families graph, FamilyCache& cache, RandomStream& random) {
  for (;;) {
    graph = tabu_search(std::move(graph), cache, kTabuPatience);
    const double score = total_score(graph);
    Families moved = reorder(graph, cache, random, kReorderPatience);
    if (!(total_score(moved) > score + kTie)) return graph;
    graph = std::move(moved);
  }
}

void append_with_ancestors(const Families& graph, std::size_t node, std::vector<char>& seen,
                           std::vector<std::size_t>& order) {
  if (seen[node]) return;
  seen[node] = true;
  for (const std::size_t parent : graph[node]->parents) {
    append_with_ancestors(graph, parent, seen, order);
  }
  order.push_back(node);
}

}  // namespace

std::vector<std::size_t> topological_order(const Families& graph) {
  std::vector<std::size_t> order;
  order.reserve(graph.size());
  std::vector<char> seen(graph.size());
  for (std::size_t node = 0; node < graph.size(); ++node) {
    append_with_ancestors(graph, node, seen, order);
  }
  return order;
}

Graph local_search(const Model& model, std::size_t restarts, std::uint64_t seed) {
  const int threads = static_cast<int>(
      std::clamp<std::size_t>(restarts, 1, std::min<std::size_t>(max_threads(), kWalkers)));
  std::vector<FamilyCache> caches;
  for (int worker = 0; worker < threads; ++worker) caches.emplace_back(model);

  Families best;
  for (std::size_t node = 0; node < model.nodes(); ++node) {
    best.push_back(caches[0].get(node, model.required[node]));
  }
  RandomStream first(seed);
  best = descend(std::move(best), caches[0], first);

  for (std::size_t done = 0, idle = 0; idle < restarts;) {
    std::vector<Families> found(std::min(kWalkers, restarts - idle));
    parallel_for(found.size(), threads, [&](std::size_t walker, int worker) {
      RandomStream random(seed, 1 + done + walker);
      found[walker] = descend(shake(best, caches[worker], random), caches[worker], random);
    });
    std::size_t winner = 0;
    for (std::size_t walker = 1; walker < found.size(); ++walker) {
      if (total_score(found[walker]) > total_score(found[winner]) + kTie) winner = walker;
    }
    done += found.size();
    idle = total_score(found[winner]) > total_score(best) + kRealGain ? 0 : idle + found.size();
    best = std::move(found[winner]);
  }

  Graph graph;
  for (const FamilyPointer& family : best) graph.push_back(family->parents);
  return graph;
}

}  // namespace evidens::networks
