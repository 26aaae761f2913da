#pragma once

#include <array>

#include "networks/menu.hpp"
#include "support/random.hpp"

namespace evidens::networks {

constexpr std::size_t kLargestBlock = 14;

/// An index below `count`, with a chance of weight(index) / total. Never one of weight 0.
template <class WeightOf>
std::size_t pick(std::size_t count, double total, RandomStream& random, WeightOf weight) {
  double left = random.uniform() * total;
  std::size_t chosen = 0;
  for (std::size_t index = 0; index < count && left > 0; ++index) {
    const double share = weight(index);
    if (share > 0) chosen = index;
    left -= share;
  }
  return chosen;
}

/// Draws new parents for a block of nodes all at once, whatever lies between the old and the new.
///
/// With the edges into the block removed, a parent set ties its node behind some members: those
/// that are in the set or above it. The whole graph is acyclic exactly when these ties are. Dynamic
/// programming over the block's subsets draws an ordering and menu entries that fit it, which gives
/// a graph its weight times its number of orderings. Metropolis-Hastings divides that number out.
/// O(k^2 2^k) time for k members at worst.
class Block {
 public:
  /// The menu entry of each member.
  using Choice = std::vector<const Menu::Entry*>;

  /// Sums over all choices, given the rest of `graph`. Leaves out nodes whose parents are not on
  /// their menus, since no draw could return to those.
  void prepare(const Graph& graph, const std::vector<Menu>& menus, const Parents& nodes);

  const Parents& members() const { return members_; }
  const Choice& current() const { return current_; }

  Choice draw(RandomStream& random) const;

  /// The log of the chance that `draw` returns `choice`, up to a constant.
  double log_chance(const Choice& choice);

 private:
  /// One member's view of the others.
  struct Row {
    const Menu* menu;
    /// The ties of any set of the first eight candidates, and of the rest.
    std::array<std::array<std::uint32_t, 256>, 2> ties_by_half;
    Subset relevant;           ///< the members that some entry ties it behind
    std::vector<Weight> sums;  ///< of the entries whose ties lie within each subset of those

    Subset ties(const Menu::Entry& entry) const {
      return ties_by_half[0][entry.members % 256] | ties_by_half[1][entry.members / 256];
    }
  };

  Subset members_above(const Graph& graph, std::size_t node);
  void find_ties(const Graph& graph, std::size_t member);
  void sum_entries(std::size_t member);
  Weight ending_in(Subset set, std::size_t last) const;

  Parents members_;
  Choice current_;
  std::vector<Subset> above_;
  std::vector<Row> rows_;
  std::vector<Weight> totals_;  ///< of each subset, over its orderings and their entries
  std::vector<double> orderings_;
};

}  // namespace evidens::networks
