#include "networks/indicators.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "networks/kernels.hpp"
#include "support/threads.hpp"

namespace evidens::networks {

Indicators::Indicators(DiscreteTerms terms)
    : DiscreteTerms(std::move(terms)), first(levels.size() + 1) {
  std::partial_sum(levels.begin(), levels.end(), first.begin() + 1);
  width = padded<std::uint8_t>(first.back());
  blocks = (rows + kBlockRows - 1) / kBlockRows;
  for (const std::size_t count : levels) all_combinations *= count;
}

double Indicators::combinations(const Parents& columns) const {
  double product = 1;
  for (const std::size_t column : columns) product *= levels[column];
  return product;
}

bool Indicators::affordable() const {
  return first.back() <= 32 * levels.size() && rows * width <= 1e9;
}

const std::uint8_t* Indicators::bytes() {
  const std::lock_guard lock(mutex_);
  if (bytes_) return bytes_.get();
  std::unique_ptr<std::uint8_t[]> matrix(new std::uint8_t[rows * width]);
  parallel_pieces(rows, 256, threads_for(0.3 * rows * width),
                  [&](std::size_t begin, std::size_t end) {
                    const std::size_t count = end - begin, step = width;
                    std::fill_n(&matrix[begin * width], count * width, 0);
                    for (std::size_t column = 0; column < levels.size(); ++column) {
                      const std::uint16_t* from = &codes[column * rows + begin];
                      std::uint8_t* to = &matrix[begin * width + first[column]];
                      for (std::size_t row = 0; row < count; ++row) to[row * step + from[row]] = 1;
                    }
                  });
  bytes_ = std::move(matrix);
  return bytes_.get();
}

const std::uint64_t* Indicators::bits() {
  const std::lock_guard lock(mutex_);
  if (bits_) return bits_.get();
  const std::size_t block_size = first.back() * kBlockWords;
  std::unique_ptr<std::uint64_t[]> words(new std::uint64_t[blocks * block_size]);
  parallel_for(blocks, threads_for(0.5 * rows * levels.size()), [&](std::size_t block, int) {
    const std::size_t begin = block * kBlockRows, count = std::min(kBlockRows, rows - begin);
    std::fill_n(&words[block * block_size], block_size, 0);
    for (std::size_t column = 0; column < levels.size(); ++column) {
      const std::uint16_t* from = &codes[column * rows + begin];
      std::uint64_t* to = &words[block * block_size + first[column] * kBlockWords];
      // Rows take turns among the words, so that no update waits for the one before.
      for (std::size_t row = 0; row < count; ++row) {
        to[from[row] * kBlockWords + row % kBlockWords] |= std::uint64_t{1} << (row / kBlockWords);
      }
    }
  });
  bits_ = std::move(words);
  return bits_.get();
}

}  // namespace evidens::networks
