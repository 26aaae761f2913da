#pragma once

#include <span>

#include "kde/cells.hpp"
#include "kde/shape.hpp"

namespace evidens::groups {

/// Power sums that `add_box_sums` needs in each box.
constexpr std::size_t kBoxTerms = 16;

/// Adds the sums of a Gaussian shape of up to two terms to `sums`, at increasing positions.
///
/// Box k spans [k, k + 1) times `width`, which is at most one bandwidth. Its share at a distance v
/// is phi(v) times a polynomial in v, within 2e-11 of the peak. That costs one exponential for each
/// box and point in reach, which beats translating between boxes when there are only a few points
/// to a box.
template <Isa>
void add_box_sums(const kde::PowerSums& boxes, double width, const kde::Shape& shape,
                  std::span<const double> positions, double* sums);

}  // namespace evidens::groups
