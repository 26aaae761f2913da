#include "networks/contingency.hpp"

#include <algorithm>
#include <limits>

#include "models/stirling.hpp"
#include "networks/kernels.hpp"
#include "support/interrupt.hpp"

namespace evidens::networks {
namespace {

using models::log_gamma;

constexpr std::size_t kRememberedCounts = 8192;
constexpr std::size_t kRememberedMasses = 512;

}  // namespace

void Cells::reset(std::size_t rows) {
  of_row.assign(rows, 0);
  count = 1;
  log_combinations = 0;
}

LogRising::LogRising(double log_mass)
    : log_mass_(log_mass), mass_(std::exp(log_mass)), offset_(log_gamma(mass_ + 1)) {}

double LogRising::compute(std::size_t count) {
  const double value = log_mass_ + (log_gamma(mass_ + static_cast<double>(count)) - offset_);
  if (count < kRememberedCounts) {
    if (count >= known_.size()) known_.resize(count + 1, std::numeric_limits<double>::quiet_NaN());
    known_[count] = value;
  }
  return value;
}

void Contingency::cross(const Cells& cells, std::size_t column, Cells& refined) {
  const std::size_t rows = terms_.rows, levels = terms_.levels[column];
  if (rows > 50'000) checkpoint();
  if (cells.count * levels > rows) {
    renumber(cells, column, refined);
  } else {
    EVIDENS_DISPATCH(append_digit)(cells.of_row.data(), static_cast<std::uint32_t>(levels),
                                   &terms_.codes[column * rows], rows, refined.of_row.data());
    refined.count = cells.count * levels;
  }
  refined.log_combinations = cells.log_combinations + std::log(levels);
}

/// Numbers only the combinations that occur: through an array if they are few enough, else a hash.
void Contingency::renumber(const Cells& cells, std::size_t column, Cells& refined) {
  const std::size_t rows = terms_.rows, levels = terms_.levels[column];
  const std::uint16_t* codes = &terms_.codes[column * rows];
  used_.resize(rows);
  const auto assign = [&](auto& numbers) {
    std::uint32_t count = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t key = cells.of_row[row] * levels + codes[row];
      std::uint32_t& number = numbers[key];  // 0 while the key is new
      const std::uint32_t is_new = number == 0;
      used_[count] = key;
      count += is_new;
      number += is_new * count;
      refined.of_row[row] = number - 1;
      if ((row & 0xffff) == 0xffff) checkpoint();
    }
    refined.count = count;
  };
  if (const std::size_t keys = cells.count * levels; keys <= std::max<std::size_t>(8 * rows, 1e6)) {
    if (numbers_.size() < keys) numbers_.resize(keys);
    assign(numbers_);
    for (std::size_t i = 0; i < refined.count; ++i) numbers_[used_[i]] = 0;
  } else {
    std::unordered_map<std::size_t, std::uint32_t> numbers;
    assign(numbers);
  }
}

/// Few cells are counted in four tallies, so that no increment waits for the one before.
void Contingency::count(const Cells& cells) {
  const std::size_t rows = terms_.rows, apart = 16 * cells.count < rows ? cells.count : 0;
  counts_.assign(cells.count + 3 * apart, 0);
  std::uint32_t* counts = counts_.data();
  const std::uint32_t* of_row = cells.of_row.data();
  std::size_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    for (std::size_t tally = 0; tally < 4; ++tally) ++(counts + tally * apart)[of_row[row + tally]];
  }
  for (; row < rows; ++row) ++counts[of_row[row]];
  if (apart) merge_rows(counts_, 4, apart);
}

double Contingency::log_weight(const Cells& cells) {
  count(cells);
  trim();
  return rising(cells.log_combinations).sum(counts_.data(), cells.count);
}

double Contingency::conditional(Cells& cells, std::size_t column) {
  const std::size_t levels = terms_.levels[column];
  if (cells.count * levels > terms_.rows) {
    const double without = log_weight(cells);
    cross(cells, column, cells);
    return log_weight(cells) - without;
  }
  const double log_combinations = cells.log_combinations;
  cross(cells, column, cells);
  count(cells);
  return conditional(counts_, log_combinations, levels);
}

double Contingency::conditional(std::vector<std::uint32_t>& counts, double log_combinations,
                                std::size_t levels) {
  trim();
  const double with = rising(log_combinations + std::log(levels)).sum(counts.data(), counts.size());
  merge_rows(counts, levels, 1);
  return with - rising(log_combinations).sum(counts.data(), counts.size());
}

LogRising& Contingency::rising(double log_combinations) {
  const double log_mass = std::log(terms_.imaginary_size) - log_combinations;
  return rising_.try_emplace(log_mass, log_mass).first->second;
}

void Contingency::trim() {
  if (rising_.size() > kRememberedMasses) rising_.clear();
}

void merge_rows(std::vector<std::uint32_t>& matrix, std::size_t run, std::size_t width) {
  const std::size_t merged = matrix.size() / (run * width);
  for (std::size_t row = 0; row < merged; ++row) {
    std::uint32_t *to = &matrix[row * width], *from = &matrix[row * run * width];
    for (std::size_t i = 0; i < width; ++i) to[i] = from[i];
    for (std::size_t next = 1; next < run; ++next) {
      for (std::size_t i = 0; i < width; ++i) to[i] += from[next * width + i];
    }
  }
  matrix.resize(merged * width);
}

}  // namespace evidens::networks
