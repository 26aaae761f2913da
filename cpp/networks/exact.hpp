#pragma once

#include "networks/model.hpp"

namespace evidens::networks {

constexpr std::size_t kMaxExactNodes = 25;

/// A graph of the highest score, by dynamic programming over sets of nodes: the best graph on a set
/// is the best on all but one node, with that node given its best parents among them.
/// O(nodes^2 2^nodes) time, and 4 (nodes + 2) 2^nodes bytes.
Graph exact_search(const Model& model);

/// The posterior probability of each edge, as [parent, child], summed over all acyclic graphs.
/// Each graph counts once, whatever the number of its orderings. O(3^nodes) time.
std::vector<double> exact_edge_probabilities(const Model& model);

}  // namespace evidens::networks
