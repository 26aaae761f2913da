#pragma once

#include <mutex>

#include "networks/likelihood.hpp"

namespace evidens::networks {

/// A categorical table with an indicator for each row and each level of each column, which counts
/// a contingency table against every column in one pass. Threads share it.
/// The indicators come in two forms, each built when first needed.
class Indicators : public DiscreteTerms {
 public:
  explicit Indicators(DiscreteTerms terms);

  /// Whether there are few enough levels for indicators to be worth their memory.
  bool affordable() const;

  /// The number of cells in the full table of some columns.
  double combinations(const Parents& columns) const;

  /// A byte each, row by row. Counting costs the same for any number of cells.
  const std::uint8_t* bytes();

  /// A bit each, as [block of rows, level, word]. Counting costs 1/64 of a row for each cell.
  const std::uint64_t* bits();

  std::vector<std::size_t> first;  ///< where each column's levels start, then their number
  std::size_t width;               ///< that number, padded
  std::size_t blocks;
  double all_combinations = 1;

 private:
  std::mutex mutex_;
  std::unique_ptr<std::uint8_t[]> bytes_;
  std::unique_ptr<std::uint64_t[]> bits_;
};

}  // namespace evidens::networks
