#pragma once

#include "networks/families.hpp"
#include "support/random.hpp"

namespace evidens::networks {

/// Takes the best edge addition, removal or reversal, uphill or not, without undoing a recent one.
/// Stops `patience` steps after the last new best graph, and returns that graph.
Families tabu_search(Families graph, FamilyCache& cache, std::size_t patience);

/// Improves a graph by moving nodes through its ordering, each to its best place, until `patience`
/// passes over the nodes gain nothing. One such move can turn and rewire many edges.
Families reorder(Families graph, FamilyCache& cache, RandomStream& random, std::size_t patience);

/// Around each node in turn, scrambles the ordering and repairs it, keeping what is no worse.
Families shake(Families graph, FamilyCache& cache, RandomStream& random);

/// A high-scoring graph: tabu search and reordering, restarted from shaken copies of the best
/// graph until `restarts` in a row gain little. The result depends on the seed, and not on the
/// number of threads.
Graph local_search(const Model& model, std::size_t restarts, std::uint64_t seed);

/// The nodes with parents first, in one of the possible orders.
std::vector<std::size_t> topological_order(const Families& graph);

}  // namespace evidens::networks
