#pragma once

#include <span>

#include "kde/binned_sums.hpp"

namespace evidens::groups {

/// One group's weighted mean of S((point - x) / h), over h, at increasing, shared points.
///
/// Most such points lie beyond the group's reach, or far from all but a few of its rows. So those
/// rows, and all the rows of a tiny group, add their terms directly, and only the bulk is binned.
void group_sums(const kde::Observations& rows, const kde::Shape& shape, double h,
                double total_weight, std::span<const double> points, double* sums);

}  // namespace evidens::groups
