#pragma once

#include <span>
#include <vector>

#include "bandwidth/rows.hpp"

namespace evidens::bandwidth {

/// A chain is cut into this many runs of rows. Pairs from different runs count as independent.
constexpr std::size_t kBlocks = 8;

/// A sample's distinct values, or the centroids of narrow cells.
struct Nodes : Points {
  /// The part of each node's squared mass that pairs an observation with itself or a copy of it.
  std::vector<double> own;
  /// For a chain, the mass that each block gives to each node; else empty.
  std::vector<std::vector<double>> blocks;

  void push(double position, double its_mass, double its_own) {
    Points::push(position, its_mass);
    own.push_back(its_own);
  }

  void resize(std::size_t count);

  /// The number of independent observations at a node.
  double count(std::size_t node) const {
    return own[node] > 0 ? mass[node] * mass[node] / own[node] : 1;
  }

  /// The weight of one observation at a node.
  double weight(std::size_t node) const { return own[node] / (mass[node] + 1e-300); }

  /// The mass of the pairs of different observations at a node.
  double tied_pairs(std::size_t node) const { return mass[node] * mass[node] - own[node]; }

  /// Divides every mass by `total`.
  void normalise(double total);
};

double sum_of(std::span<const double> values);
double sum_of_squares(std::span<const double> values);

/// One node for each distinct value of rows in order, where values that differ only by
/// floating-point noise are equal. `block_of` gives each row's block, or is empty.
Nodes distinct_values(Points rows, std::span<const unsigned char> block_of = {});

/// The centroids of the nodes in each cell of that width.
Nodes coarsen(const Nodes& nodes, double width);

/// Whether the distinct values have enough ties to matter. A few leave the textbook criteria
/// bounded, and are not worth a departure from them.
bool has_ties(const Nodes& nodes);

/// The nodes with the highest counts, commonest first.
std::vector<std::size_t> commonest(const Nodes& nodes, std::size_t how_many);

/// A value held far more often than the rest, such as the zeros of zero-inflated data, which would
/// decide the bandwidth alone. Only `share` of its rows should count: at most four times as many as
/// the fifth commonest value has. A lone spike, which rises above its neighbours three times as far
/// as any other, is cut to their height.
struct Atom {
  std::size_t node;
  double share;
};

std::vector<Atom> atoms(const Nodes& nodes);

/// Cuts each atom to its share. Returns whether there were any.
bool thin_atoms(Nodes& nodes);

/// The mass per unit from point `i` to the next, from the gaps to some more neighbours.
double local_density(const Points& points, std::size_t i);

/// A rough integral of the squared density. Its reciprocal is the width that the data fills,
/// whatever its outliers or the distance between its modes.
double rough_peakedness(const Points& points);

}  // namespace evidens::bandwidth
