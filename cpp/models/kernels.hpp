#pragma once

#include <cstddef>
#include <cstdint>

#include "models/least_squares.hpp"
#include "support/isa.hpp"

namespace evidens::models {

/// Uniforms strictly inside (0, 1), from the first words of the random stream `key`.
template <Isa>
void draw_uniforms(double* values, std::size_t count, std::uint64_t key);

/// Replaces levels in (0, 1) by those quantiles of the distribution function (1 - e^-x)^epochs.
template <Isa>
void half_length_quantiles(double* values, std::size_t count, double epochs);

/// Replaces each mean by Poisson(sites; mean) / Poisson(sites; sites).
template <Isa>
void poisson_over_peak(double* values, std::size_t count, double sites);

/// values[i] = -log(values[i]), for values in (0, 1).
template <Isa>
void negate_logs(double* values, std::size_t count);

/// values[i] = exp(values[i]) - 1.
template <Isa>
void take_expm1(double* values, std::size_t count);

/// values[i] = log(1 + values[i] / divisors[i]).
template <Isa>
void log1p_ratios(double* values, const double* divisors, std::size_t count);

/// The sums of the values' distances from `centre`, times `scale`, and of their squares.
struct Sums {
  double first, second;
};
template <Isa>
Sums sum_about(const double* values, std::size_t count, double centre, double scale);

/// The sum of at most 1,024 counts, or NaN unless each is whole and from 0 to its limit.
template <Isa>
double sum_counts(const double* counts, const double* limits, std::size_t count);

/// The same for integers under one limit, of at most 2^53. Converting them would take longer.
template <Isa>
double sum_integer_counts(const char* counts, std::uint64_t limit, std::size_t count);

/// A block holds up to kBlockRows rows, column by column. The stride keeps its columns in different
/// cache sets. Products are summed for kTile x kTile pairs of columns at a time, in registers.
constexpr std::size_t kBlockRows = 256, kBlockStride = kBlockRows + 8, kTile = 3;

/// Adds the products of a block's columns to the upper triangle of `sums`. Zeros must pad the
/// block's rows to a multiple of 8, and its columns to one of kTile. Meanwhile it prefetches
/// `bytes` from the address `ahead`.
template <Isa>
void add_products(const double* block, std::size_t width, std::size_t height, double* sums,
                  std::uintptr_t ahead, std::size_t bytes);

/// Replaces an upper triangle by its Cholesky factor. A pivot that is not positive becomes NaN.
template <Isa>
void cholesky(double* matrix, std::size_t width);

/// Multiplies rows, stored column by column, by the inverse of `divisor`. Its zeros cost little.
template <Isa>
void divide_rows(double* columns, std::size_t stride, std::size_t height, Triangle divisor);

}  // namespace evidens::models
