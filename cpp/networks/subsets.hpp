#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <memory>

#include "support/threads.hpp"

namespace evidens::networks {

/// A set of nodes, one bit each.
using Subset = std::size_t;

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

constexpr Subset only(std::size_t node) { return Subset{1} << node; }

template <class Visit>
void for_each_member(Subset set, Visit&& visit) {
  for (; set; set &= set - 1) visit(static_cast<std::size_t>(std::countr_zero(set)));
}

/// A number for each node and each set of other nodes: nodes * 2^(nodes - 1) doubles.
class SubsetTable {
 public:
  /// All entries start at kImpossible.
  explicit SubsetTable(std::size_t nodes) : nodes_(nodes), values_(new double[nodes * row_size()]) {
    for_each_row([&](std::size_t, double* row) { std::fill_n(row, row_size(), kImpossible); });
  }

  std::size_t nodes() const { return nodes_; }
  std::size_t row_size() const { return only(nodes_ - 1); }

  /// `set` must not hold `node`, whose bit is squeezed out of the index.
  double& at(std::size_t node, Subset set) {
    const Subset below = only(node) - 1;
    return values_[node * row_size() + ((set & below) | ((set >> 1) & ~below))];
  }

  /// Runs visit(node, row) for the nodes in parallel.
  template <class Visit>
  void for_each_row(Visit&& visit) {
    parallel_for(nodes_, threads_for(2.0 * nodes_ * row_size()),
                 [&](std::size_t node, int) { visit(node, &values_[node * row_size()]); });
  }

  /// Replaces each entry by `combine` folded over the entries of all its subsets.
  template <class Combine>
  void fold_subsets(Combine combine) {
    for_each_row([&](std::size_t, double* row) { fold(row, row_size(), combine); });
  }

 private:
  /// Recursion on halves keeps the work in cache.
  template <class Combine>
  static void fold(double* values, std::size_t size, Combine combine) {
    const std::size_t half = size / 2;
    if (size == 4) {
      values[1] = combine(values[1], values[0]);
      values[3] = combine(values[3], values[2]);
    } else if (size > 4) {
      fold(values, half, combine);
      fold(values + half, half, combine);
    }
    if (size == only(14)) checkpoint();
    for (std::size_t i = 0; i < half; ++i) values[half + i] = combine(values[half + i], values[i]);
  }

  std::size_t nodes_;
  std::unique_ptr<double[]> values_;
};

/// Visits `set`, of `size` members, and its extensions by nodes below `end`, in increasing order.
template <class Walker>
void walk_extensions(Walker& walker, Subset set, std::size_t size, std::size_t end,
                     std::size_t max_size) {
  walker.visit(set, size);
  if (size == max_size) return;
  if (end > 6) checkpoint();
  for (std::size_t node = 0; node < end; ++node) {
    walker.push(size, node);
    walk_extensions(walker, set | only(node), size + 1, node, max_size);
  }
}

/// Visits every set of at most `max_size` nodes, depth first and in parallel, so that each set
/// costs one update of a smaller one. walker.push(size, node) adds a node to the first `size`
/// members; walker.visit(set, size) follows. `nanoseconds` is about what one set costs.
template <class MakeWalker>
void walk_subsets(std::size_t nodes, std::size_t max_size, double nanoseconds, MakeWalker make) {
  // A task fixes which of the highest nodes are in the set.
  const std::size_t low = nodes - std::min<std::size_t>(nodes / 3, 6);
  parallel_for(only(nodes - low), threads_for(nanoseconds * only(nodes)), [&](Subset high, int) {
    if (static_cast<std::size_t>(std::popcount(high)) > max_size) return;
    auto walker = make();
    std::size_t size = 0;
    for_each_member(high << low, [&](std::size_t node) { walker.push(size++, node); });
    walk_extensions(walker, high << low, size, low, max_size);
  });
}

}  // namespace evidens::networks
