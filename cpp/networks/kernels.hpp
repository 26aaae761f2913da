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

/// totals = the sum of the listed rows of a matrix of zeros and ones.
template <Isa>
void sum_indicator_rows(const std::uint8_t* matrix, std::size_t padded_width,
                        const std::uint32_t* rows, std::size_t count, std::uint32_t* totals);

/// refined = cells * levels + codes, for `count` rows. Needs no padding.
template <Isa>
void append_digit(const std::uint32_t* cells, std::uint32_t levels, const std::uint16_t* codes,
                  std::size_t count, std::uint32_t* refined);

}  // namespace evidens::networks
