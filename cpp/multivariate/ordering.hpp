#pragma once

#include <cstddef>
#include <vector>

namespace evidens::multivariate {

/// The rows of a row-major table in k-d order: runs of `run` rows are halved again and again (the
/// first half rounded down), each time along the widest axis. O(n log n). No entry may be NaN.
std::vector<std::size_t> spatial_order(const double* rows, std::size_t size, std::size_t dimensions,
                                       std::size_t run);

}  // namespace evidens::multivariate
