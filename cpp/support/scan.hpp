#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "support/column.hpp"

namespace evidens {

/// What one pass tells about some numbers. A NaN among them makes `sum` NaN.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double sum = 0;
  double sum_of_squares = 0;

  void merge(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    sum += other.sum;
    sum_of_squares += other.sum_of_squares;
  }
};

constexpr std::size_t kMaxScanColumns = 64;

/// The extent of each column of a row-major table, at the speed of reading it.
std::vector<Extent> scan(const Column& table, std::size_t columns);

/// Merges rows [begin, end) into `extents`.
template <Isa>
void scan_rows(const Column& table, std::size_t columns, std::size_t begin, std::size_t end,
               Extent* extents);

}  // namespace evidens
