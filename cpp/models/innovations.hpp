#pragma once

#include <span>

namespace evidens::models {

/// One-step predictions in the model y_i = x_i . b + e_i, where b and every e_i are standard
/// normal. `rows` holds each (x_i, y_i) in turn. Writes the standard deviation of y_i given the
/// rows before it, and its prediction error in units of that.
/// Rotates each row into a triangular factor of the precision (Givens), so no matrix is squared or
/// inverted and a vague prior costs no accuracy. O(rows x columns^2).
void innovations(std::span<const double> rows, std::span<double> stds, std::span<double> errors);

}  // namespace evidens::models
