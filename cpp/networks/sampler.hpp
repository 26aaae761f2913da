#pragma once

#include <optional>

#include "networks/menu.hpp"

namespace evidens::networks {

/// Two hidden pairs may join them as candidates.
constexpr std::size_t kMaxNearby = kMaxCandidates - 4;

/// Where the sampler spends its proposals. It does not change the distribution of the graphs.
struct Guide {
  Graph nearby;                  ///< each node's likeliest parents, at most kMaxNearby
  std::vector<double> affinity;  ///< nodes x nodes: how readily two nodes share a block
};

/// Independent Metropolis-Hastings chains over acyclic graphs. Single edges change often, and now
/// and then a block of nodes is redrawn whole, which crosses between modes.
/// The result does not depend on the number of threads.
class Sampler {
 public:
  Sampler(Model model, std::vector<Graph> starts);
  Sampler(const Sampler&) = delete;

  std::size_t nodes() const { return model_.nodes(); }

  /// Advances each chain by `steps` proposals of single edges, with blocks in between.
  /// Returns how often each chain held each edge, as [chain, parent, child].
  std::vector<double> run(std::size_t steps, Guide guide, std::uint64_t seed);

 private:
  /// Runs work(task, scorer) in parallel.
  template <class Work>
  void share(std::size_t tasks, Work work);

  void add_hidden_pairs(Guide& guide);

  Model model_;
  std::vector<Graph> graphs_;
  Graph hidden_;
  std::vector<std::optional<Scorer>> scorers_;
};

}  // namespace evidens::networks
