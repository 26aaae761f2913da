#include "networks/indicators.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "networks/kernels.hpp"
#include "support/interrupt.hpp"

namespace evidens::networks {

Indicators::Indicators(DiscreteTerms terms)
    : DiscreteTerms(std::move(terms)), first(levels.size() + 1) {
  std::partial_sum(levels.begin(), levels.end(), first.begin() + 1);
  width = padded<std::uint8_t>(first.back());
  blocks = (rows + kBlockRows - 1) / kBlockRows;
}

bool Indicators::affordable() const {
  return first.back() <= 32 * levels.size() && rows * width <= 1e9;
}

const std::uint8_t* Indicators::bytes() {
  const std::lock_guard lock(mutex_);
  if (!bytes_.empty()) return bytes_.data();
  std::vector<std::uint8_t> matrix;
  matrix.reserve(rows * width);
  for (std::size_t begin = 0; begin < rows; begin += 256) {
    checkpoint();
    const std::size_t count = std::min<std::size_t>(256, rows - begin), step = width;
    matrix.resize((begin + count) * width);
    for (std::size_t column = 0; column < levels.size(); ++column) {
      const std::uint16_t* from = &codes[column * rows + begin];
      std::uint8_t* to = &matrix[begin * width + first[column]];
      for (std::size_t row = 0; row < count; ++row) to[row * step + from[row]] = 1;
    }
  }
  bytes_ = std::move(matrix);
  return bytes_.data();
}

const std::uint64_t* Indicators::bits() {
  const std::lock_guard lock(mutex_);
  if (!bits_.empty()) return bits_.data();
  std::vector<std::uint64_t> words(blocks * first.back() * kBlockWords);
  for (std::size_t block = 0; block < blocks; ++block) {
    checkpoint();
    const std::size_t begin = block * kBlockRows, count = std::min(kBlockRows, rows - begin);
    for (std::size_t column = 0; column < levels.size(); ++column) {
      const std::uint16_t* from = &codes[column * rows + begin];
      std::uint64_t* to = &words[(block * first.back() + first[column]) * kBlockWords];
      // Rows take turns among the words, so that no update waits for the one before.
      for (std::size_t row = 0; row < count; ++row) {
        to[from[row] * kBlockWords + row % kBlockWords] |= std::uint64_t{1} << (row / kBlockWords);
      }
    }
  }
  bits_ = std::move(words);
  return bits_.data();
}

}  // namespace evidens::networks
