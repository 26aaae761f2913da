#pragma once

#include <cstddef>
#include <span>

// Both routines update a triangular factor by orthogonal transformations, so no matrix is squared
// or inverted, and neither a vague prior nor collinear columns cost accuracy.

namespace evidens::models {

/// One-step predictions in the model y_i = x_i . b + e_i, where b and every e_i are standard
/// normal. `rows` holds each (x_i, y_i) in turn. Writes the standard deviation of y_i given the
/// rows before it, and its prediction error in units of that. O(rows x columns^2).
void innovations(std::span<const double> rows, std::span<double> stds, std::span<double> errors);

/// A design matrix at any strides, with its response as one more column.
struct Rows {
  const double *design, *response;
  std::ptrdiff_t row_step, column_step;
  std::size_t count, width;
};

/// Fills `triangle`, width x width, with the R of the rows' QR factorisation. With `unit_prior`
/// the rows are joined by an observation that each coefficient is 0. Values beyond about 1e150 may
/// make it infinite or NaN. O(rows x width^2); the result does not depend on the thread count.
void triangulate(const Rows& rows, bool unit_prior, std::span<double> triangle);

}  // namespace evidens::models
