#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "support/column.hpp"

namespace evidens::models {

/// One-step predictions in the model y_i = x_i . b + e_i, where b and every e_i are standard
/// normal. `rows` holds each (x_i, y_i) in turn. Writes the standard deviation of y_i given the
/// rows before it, and its prediction error in units of that. O(rows x columns^2), by rotations,
/// so neither a vague prior nor collinear columns cost accuracy.
void innovations(std::span<const double> rows, std::span<double> stds, std::span<double> errors);

/// A view of a square matrix at any strides, of which only the upper triangle counts.
struct Triangle {
  const double* data;
  std::size_t width;
  std::ptrdiff_t row_step, column_step = 1;

  [[gnu::always_inline]] double operator()(std::ptrdiff_t row, std::ptrdiff_t column) const {
    return data[row * row_step + column * column_step];
  }
};

/// The R with R'R = P'P + A'A, where A has these columns and P is `prior`, stored whole by rows.
/// It is as accurate as by QR: it is the Cholesky factor; if that is ill-conditioned, a second pass
/// factorises what is left once the rows are divided by it. Empty if even that fails, as it does
/// past a condition number of about 1e7, for values beyond about 1e150, and for NaN. The thread
/// count does not change it.
std::vector<double> triangulate(std::span<const Column> columns, Triangle prior);

/// The columns' means, and then the rows of their scatter matrix about them, in one pass. It
/// measures from a central value of each, so an offset costs no digits and a constant gives 0.
std::vector<double> means_and_scatter(std::span<const Column> columns);

}  // namespace evidens::models
