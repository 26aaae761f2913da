#pragma once

#include <cmath>
#include <unordered_map>

#include "networks/likelihood.hpp"

namespace evidens::networks {

/// The cell of a contingency table that each row falls in. Cells may be empty, but there are never
/// more than rows, however many columns the table crosses.
struct Cells {
  /// The table of no columns: one cell.
  explicit Cells(std::size_t rows) : of_row(rows) {}
  void reset();

  std::vector<std::uint32_t> of_row;
  std::size_t count = 1;
  double log_combinations = 0;  ///< of the columns' levels, whether they occur or not
};

/// log(a (a + 1) ... (a + count - 1)): the Dirichlet term of a cell with prior mass a.
/// Remembers the values of small counts.
class LogRising {
 public:
  /// The mass comes as a logarithm, since many parents make it underflow.
  explicit LogRising(double log_mass);

  double operator()(std::size_t count) {
    return count < known_.size() && !std::isnan(known_[count]) ? known_[count] : compute(count);
  }

 private:
  double compute(std::size_t count);

  double log_mass_, mass_, offset_;
  std::vector<double> known_{0.0};
};

/// Builds contingency tables one column at a time, in O(rows) each, and scores them.
class Contingency {
 public:
  explicit Contingency(const DiscreteTerms& terms) : terms_(terms) {}

  /// `refined`, which may be `cells` itself, becomes `cells` crossed with a column.
  void cross(const Cells& cells, std::size_t column, Cells& refined);

  /// The sum of the cells' Dirichlet terms. A family's BDeu score is this sum for the table with
  /// the node, minus that for the table without it.
  double log_weight(const Cells& cells);

  /// The terms of a table of this size. The reference holds until `trim` or `log_weight`.
  LogRising& rising(double log_combinations);

  /// Bounds the memory of remembered terms.
  void trim();

 private:
  void renumber(const Cells& cells, std::size_t column, Cells& refined);

  const DiscreteTerms& terms_;
  std::unordered_map<double, LogRising> rising_;
  std::vector<std::uint32_t> counts_, numbers_;
  std::vector<std::size_t> used_;
};

}  // namespace evidens::networks
