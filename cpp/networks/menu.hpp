#pragma once

#include "networks/model.hpp"
#include "networks/weight.hpp"

namespace evidens::networks {

constexpr std::size_t kMaxCandidates = 16;

/// The parent sets that a node is likely to have in some graph, with their scores.
/// They are subsets of a few candidates, on top of the node's required parents. A set is left out
/// if one of its subsets scores far higher, since that fits into any graph that the set does.
struct Menu {
  struct Entry {
    Subset members;  ///< a bit for each candidate
    double score;
    Weight weight;  ///< relative to the empty set
  };

  Menu() = default;

  /// Tries each entry with one more candidate, and with two more the empty set and the node's
  /// parents in each graph `seen`.
  Menu(const Model& model, Scorer& scorer, std::size_t node, const Parents& nearby,
       const std::vector<Graph>& seen);

  /// The entry for the candidates among `parents`, or null.
  const Entry* find(const Parents& parents) const;

  /// `parents` with the candidates among them replaced by `members`.
  Parents replaced(const Parents& parents, Subset members) const;

  Parents candidates;
  std::vector<Entry> entries;  ///< in increasing order of members

 private:
  Subset members_of(const Parents& parents) const;
};

/// Two further parents that each lose much alone, yet together gain or nearly do, as the inputs of
/// an exclusive or. Changes of single edges find them only by luck. Returns the best such pair, or
/// none. One of the two is among the `breadth` that lose least.
Parents hidden_pair(Scorer& scorer, std::size_t node, Parents parents, std::size_t breadth);

}  // namespace evidens::networks
