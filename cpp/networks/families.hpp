#pragma once

#include <unordered_map>

#include "networks/model.hpp"

namespace evidens::networks {

/// A node's parents, with what each single change to them would gain.
struct Family {
  Parents parents;
  double score;
  std::vector<double> gain;            ///< from toggling each node as a parent
  std::vector<std::size_t> improving;  ///< the toggles that gain, best first
  double best_addition;                ///< the highest gain among nodes that are not parents
};

using FamilyPointer = std::shared_ptr<const Family>;

/// A graph under search: the family of each node.
using Families = std::vector<FamilyPointer>;

double total_score(const Families& graph);

/// One thread's memory of the families that it has met. Searches revisit them constantly.
class FamilyCache {
 public:
  explicit FamilyCache(const Model& model) : nodes_(model.nodes()), scorer_(model, 12) {}

  /// `parents` must keep to the model's constraints.
  FamilyPointer get(std::size_t node, const Parents& parents);

  /// `family` with one parent added or removed.
  FamilyPointer toggled(std::size_t node, const Family& family, std::size_t parent);

 private:
  FamilyPointer build(std::size_t node, const Parents& parents);

  std::size_t nodes_;
  Scorer scorer_;
  std::unordered_map<std::uint64_t, FamilyPointer> known_;
  Parents changed_;
};

}  // namespace evidens::networks
