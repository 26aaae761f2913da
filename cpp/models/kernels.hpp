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

constexpr std::size_t kMostLanes = 8, kRowsPerLane = 16;

/// Deals rows [begin, end) among the vector lanes, and reflects them into a triangle for each
/// (Householder), held as [row, column, lane]. Returns the number of lanes. `work` needs room for
/// kMostLanes * (kRowsPerLane * width + 1) values.
template <Isa>
std::size_t reflect_rows(const Rows& rows, std::size_t begin, std::size_t end, double* work,
                         double* triangles);

}  // namespace evidens::models
