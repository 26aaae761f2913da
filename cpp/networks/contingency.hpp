#pragma once

#include <cmath>
#include <unordered_map>

#include "networks/likelihood.hpp"

namespace evidens::networks {

/// The cell of a contingency table that each row falls in. Cells may be empty.
struct Cells {
  /// The table of no columns: one cell.
  explicit Cells(std::size_t rows) : of_row(rows) {}
  void reset(std::size_t rows);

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

  /// The sum of the terms of `size` counts that lie `stride` apart.
  double sum(const std::uint32_t* counts, std::size_t size, std::size_t stride = 1) {
    double total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const std::size_t count = counts[i * stride];
      total += count < known_.size() && !std::isnan(known_[count]) ? known_[count] : compute(count);
    }
    return total;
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

  /// `refined`, which may be `cells` itself, becomes `cells` crossed with a column. It has no more
  /// cells than rows: while all combinations fit, the column's level is a cell's last digit.
  void cross(const Cells& cells, std::size_t column, Cells& refined);

  /// The sum of the cells' Dirichlet terms.
  double log_weight(const Cells& cells);

  /// The BDeu score of a column given `cells`, which it overwrites: the log weight of the table
  /// with the column, minus that of the table without it.
  double conditional(Cells& cells, std::size_t column);

  /// The same from `counts`, which it overwrites, as [cell, level of the column].
  double conditional(std::vector<std::uint32_t>& counts, double log_combinations,
                     std::size_t levels);

  /// The terms of a table of this size. The reference holds until `trim` or the next score.
  LogRising& rising(double log_combinations);

  /// Bounds the memory of remembered terms.
  void trim();

 private:
  void count(const Cells& cells);
  void renumber(const Cells& cells, std::size_t column, Cells& refined);

  const DiscreteTerms& terms_;
  std::unordered_map<double, LogRising> rising_;
  std::vector<std::uint32_t> counts_, numbers_;
  std::vector<std::size_t> used_;
};

/// Sums each run of `run` rows of a matrix into one row, leaving the sums in its first rows.
void merge_rows(std::vector<std::uint32_t>& matrix, std::size_t run, std::size_t width);

}  // namespace evidens::networks
