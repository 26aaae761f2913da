#pragma once

#include "networks/model.hpp"

namespace evidens::networks {

/// Runs independent chains of parallel tempering over acyclic graphs. A chain holds one graph for
/// each of `powers`, the exponents of its target, of which the first is 1; `graphs` lists them
/// chain by chain, and is left at their last states. Each graph gets `steps` proposals. Returns how
/// often each chain's first graph held each edge, as [chain, parent, child].
std::vector<double> sample_edges(const Model& model, const std::vector<double>& powers,
                                 std::vector<Graph>& graphs, std::size_t steps, std::uint64_t seed);

}  // namespace evidens::networks
