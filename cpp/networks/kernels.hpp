#pragma once

#include <cstddef>
#include <cstdint>

#include "support/isa.hpp"

namespace evidens::networks {

/// Vectors handed to the loops below are padded to a multiple of this many bytes.
constexpr std::size_t kPaddingBytes = 64;

template <class Element>
constexpr std::size_t padded(std::size_t count) {
  constexpr std::size_t step = kPaddingBytes / sizeof(Element);
  return (count + step - 1) / step * step;
}

/// Replaces positive, normal numbers by their logarithms.
template <Isa>
void take_logs(double* values, std::size_t padded_count);

/// Adds each row of a matrix of zeros and ones to the row of `totals` that `cells` names. Sums
/// gather in the bytes of `partial`, and move to `totals` when a cell has 255 rows `pending`.
/// The caller adds what remains in `partial`.
template <Isa>
void add_rows_by_cell(const std::uint8_t* matrix, std::size_t padded_width,
                      const std::uint32_t* cells, std::size_t rows, std::uint8_t* pending,
                      std::uint8_t* partial, std::uint32_t* totals);

/// Bit indicators come in blocks of this many words for each level.
constexpr std::size_t kBlockWords = 16, kBlockRows = 64 * kBlockWords;

/// Counts one block's rows by cell and by the levels of some columns. Cell c holds the rows that
/// have all `depth` levels listed from cell_levels[c * depth]. Column j of `columns` has the levels
/// first[j] to first[j + 1], and their counts are added at counts[c * width + level - first[0]].
template <Isa>
void add_bits_by_cell(const std::uint64_t* block, const std::uint32_t* cell_levels,
                      std::size_t cells, std::size_t depth, const std::size_t* first,
                      std::size_t columns, std::size_t width, std::uint32_t* counts);

/// refined = cells * levels + codes, for `count` rows. Needs no padding.
template <Isa>
void append_digit(const std::uint32_t* cells, std::uint32_t levels, const std::uint16_t* codes,
                  std::size_t count, std::uint32_t* refined);

}  // namespace evidens::networks
