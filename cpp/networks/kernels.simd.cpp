#include "networks/kernels.hpp"

#include "support/simd.hpp"

namespace evidens::networks {

template <>
void take_logs<kIsa>(double* values, std::size_t padded_count) {
  for (std::size_t i = 0; i < padded_count; i += kLanes) {
    store(values + i, xsimd::log(load(values + i)));
  }
}

template <>
void sum_indicator_rows<kIsa>(const std::uint8_t* matrix, std::size_t padded_width,
                              const std::uint32_t* rows, std::size_t count, std::uint32_t* totals) {
  using Bytes = xsimd::batch<std::uint8_t>;
  constexpr std::size_t kVectors = kPaddingBytes / Bytes::size;
  constexpr std::size_t kMostInByte = 255;
  for (std::size_t i = 0; i < padded_width; ++i) totals[i] = 0;
  for (std::size_t begin = 0; begin < count; begin += kMostInByte) {
    const std::size_t end = count - begin < kMostInByte ? count : begin + kMostInByte;
    for (std::size_t column = 0; column < padded_width; column += kPaddingBytes) {
      Bytes sums[kVectors];
      for (Bytes& sum : sums) sum = Bytes(std::uint8_t{0});
      for (std::size_t i = begin; i < end; ++i) {
        const std::uint8_t* from = matrix + rows[i] * padded_width + column;
        for (std::size_t v = 0; v < kVectors; ++v) {
          sums[v] += Bytes::load_unaligned(from + v * Bytes::size);
        }
      }
      std::uint8_t bytes[kPaddingBytes];
      for (std::size_t v = 0; v < kVectors; ++v) sums[v].store_unaligned(bytes + v * Bytes::size);
      for (std::size_t i = 0; i < kPaddingBytes; ++i) totals[column + i] += bytes[i];
    }
  }
}

template <>
void append_digit<kIsa>(const std::uint32_t* cells, std::uint32_t levels,
                        const std::uint16_t* codes, std::size_t count, std::uint32_t* refined) {
  for (std::size_t i = 0; i < count; ++i) refined[i] = cells[i] * levels + codes[i];
}

}  // namespace evidens::networks
