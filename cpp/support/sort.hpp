#pragma once

#include <cstdint>
#include <span>

#include "support/column.hpp"

namespace evidens {

/// Writes the values in increasing order. Ties keep their order; a NaN becomes +inf, anywhere.
/// A threaded distribution sort: O(n) for any data, and two extra bytes a value for most.
/// Each value's companion (its weight, say) moves along with it, unless `companions` is absent.
void sort_pairs(const Column& values, const Column& companions, double* sorted, double* moved);

/// The same, with the row that each value came from.
void sort_rows(const Column& values, double* sorted, std::int64_t* rows);

/// Undoes `sort_rows` for results that belong to the sorted values. Rows out of range are ignored.
void unsort(std::span<const double> results, const std::int64_t* rows, double* restored);

}  // namespace evidens
