#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/column.hpp"

namespace evidens::groups {

/// For each distinct key, in order of first appearance: its first row and its number of rows.
struct DistinctKeys {
  std::vector<std::int64_t> firsts, counts;
};

/// Numbers the distinct rows of a table of bytes, `width` to a row, by hashing. O(n), threaded.
/// Throws std::length_error past `most` distinct rows.
DistinctKeys encode(const char* keys, std::size_t width, std::size_t most,
                    std::span<std::int32_t> codes);

/// A threaded, stable counting sort: the rows of code c go, in order, to out[offsets[c]] onwards.
/// Throws std::invalid_argument if they do not fit.
void scatter(std::span<const std::int32_t> codes, std::vector<std::size_t> offsets,
             const Column& values, std::span<double> out);

}  // namespace evidens::groups
