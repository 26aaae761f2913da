#pragma once

#include "networks/model.hpp"

namespace evidens::networks {

/// What the sampler tries. Neither field changes the distribution that it draws from.
struct Proposals {
  std::vector<double> powers;  ///< the exponents of the tempered targets, starting with 1
  Graph nearby;                ///< for each node, the parents to propose most often
};

/// Runs independent chains of parallel tempering over acyclic graphs. A chain holds one graph for
/// each power; `graphs` lists them chain by chain, and is left at their last states. Each graph
/// gets `steps` proposals.
/// Returns how often each chain's first graph held each edge, as [chain, parent, child].
std::vector<double> sample_edges(const Model& model, const Proposals& proposals,
                                 std::vector<Graph>& graphs, std::size_t steps, std::uint64_t seed);

}  // namespace evidens::networks
