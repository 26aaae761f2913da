#pragma once

#include "networks/likelihood.hpp"
#include "networks/subsets.hpp"

namespace evidens::networks {

/// The parents of each node.
using Graph = std::vector<Parents>;

/// Scores that differ by less than this are ties, so that rounding does not choose the graph.
constexpr double kTie = 1e-7;

/// A likelihood, and a prior over graphs that is a product over families.
struct Model {
  std::shared_ptr<const Likelihood> likelihood;
  std::vector<double> edge_prior;  ///< [child, parent] log weights; kImpossible forbids an edge
  std::vector<double> size_prior;  ///< log weights of 0 to max_parents() parents
  Graph required;

  std::size_t nodes() const { return required.size(); }
  std::size_t max_parents() const { return size_prior.size() - 1; }

  /// kImpossible for a family that breaks a constraint.
  double log_prior(std::size_t node, const Parents& parents) const;

  /// The score, prior included, of every possible family.
  SubsetTable tabulate() const;
};

/// One thread's family scores, prior included, behind a cache of fixed size.
class Scorer {
 public:
  Scorer(const Model& model, std::size_t log2_slots);

  std::size_t nodes() const { return model_.nodes(); }

  double family(std::size_t node, const Parents& parents);

  /// scores[u] = family(node, parents + u); kImpossible for the node and its parents.
  void additions(std::size_t node, const Parents& parents, double* scores);

 private:
  struct Slot {
    std::uint64_t key = 0;
    double score = 0;
  };

  const Model& model_;
  std::unique_ptr<Likelihood> likelihood_;
  std::vector<Slot> slots_;
};

/// The log marginal likelihood of each node given its parents.
std::vector<double> family_scores(const Likelihood& likelihood, const Graph& graph);

/// Never 0. Two families share a hash about once in 2^63 pairs.
std::uint64_t hash_family(std::size_t node, const Parents& parents);

bool contains(const Parents& parents, std::size_t node);

/// Adds `node` if it is absent, else removes it.
void toggle(Parents& parents, std::size_t node);

}  // namespace evidens::networks
