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
void add_rows_by_cell<kIsa>(const std::uint8_t* matrix, std::size_t padded_width,
                            const std::uint32_t* cells, std::size_t rows, std::uint8_t* pending,
                            std::uint8_t* __restrict partial, std::uint32_t* totals) {
  using Bytes = xsimd::batch<std::uint8_t>;
  for (std::size_t row = 0; row < rows; ++row, matrix += padded_width) {
    const std::size_t cell = cells[row];
    std::uint8_t* sums = partial + cell * padded_width;
    for (std::size_t block = 0; block < padded_width; block += kPaddingBytes) {
      for (std::size_t part = 0; part < kPaddingBytes; part += Bytes::size) {
        const std::size_t i = block + part;
        (Bytes::load_unaligned(sums + i) + Bytes::load_unaligned(matrix + i))
            .store_unaligned(sums + i);
      }
    }
    if (++pending[cell] == 255) [[unlikely]] {
      for (std::size_t i = 0; i < padded_width; ++i) totals[cell * padded_width + i] += sums[i];
      for (std::size_t i = 0; i < padded_width; ++i) sums[i] = 0;
      pending[cell] = 0;
    }
  }
}

template <>
void add_bits_by_cell<kIsa>(const std::uint64_t* block, const std::uint32_t* cell_levels,
                            std::size_t cells, std::size_t depth, const std::size_t* first,
                            std::size_t columns, std::size_t width, std::uint32_t* counts) {
  for (std::size_t cell = 0; cell < cells; ++cell, cell_levels += depth, counts += width) {
    std::uint64_t mask[kBlockWords];
    for (std::uint64_t& word : mask) word = ~std::uint64_t{0};
    for (std::size_t i = 0; i < depth; ++i) {
      const std::uint64_t* words = block + cell_levels[i] * kBlockWords;
      for (std::size_t w = 0; w < kBlockWords; ++w) mask[w] &= words[w];
    }
    std::uint32_t total = 0;
    for (const std::uint64_t word : mask) total += __builtin_popcountll(word);
    for (std::size_t column = 0; total > 0 && column < columns; ++column) {
      const std::size_t last = first[column + 1] - 1;
      std::uint32_t rest = total;  // the last level needs no count of its own
      for (std::size_t level = first[column]; level < last; ++level) {
        const std::uint64_t* words = block + level * kBlockWords;
        std::uint32_t count = 0;
        for (std::size_t w = 0; w < kBlockWords; ++w)
          count += __builtin_popcountll(mask[w] & words[w]);
        counts[level - first[0]] += count;
        rest -= count;
      }
      counts[last - first[0]] += rest;
    }
  }
}

template <>
void append_digit<kIsa>(const std::uint32_t* cells, std::uint32_t levels,
                        const std::uint16_t* codes, std::size_t count, std::uint32_t* refined) {
  for (std::size_t i = 0; i < count; ++i) refined[i] = cells[i] * levels + codes[i];
}

}  // namespace evidens::networks
