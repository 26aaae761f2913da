#pragma once

#include <unordered_map>

#include "networks/indicators.hpp"

namespace evidens::networks {

/// One thread's source of full contingency tables. A cell's number has the columns' levels as its
/// digits, the first column's leading. Searches ask about overlapping columns, so most tables are
/// sums over an earlier one, and need no pass over the rows.
class Counter {
 public:
  explicit Counter(Indicators& data) : data_(data) {}

  /// How many rows of each cell have each level of every column, as [cell, Indicators::width].
  /// `columns` are in increasing order. The reference holds until the next call.
  const std::vector<std::uint32_t>& against_all(const Parents& columns);

  /// Fills `counts` with the table of `parents` and then `node`, if that is quicker than crossing
  /// their codes. Returns whether it did.
  bool try_family(std::size_t node, const Parents& parents, std::vector<std::uint32_t>& counts);

 private:
  struct Table {
    Parents columns;
    std::vector<std::uint32_t> counts;
  };
  using Shared = std::shared_ptr<const Table>;

  Shared covering(const Parents& columns);
  Shared count(const Parents& columns);
  void remember(const Shared& table);
  const std::vector<std::uint32_t>& projection(const Parents& from, const Parents& onto);
  std::vector<std::uint32_t> count_bits(const Parents& crossed, std::size_t begin,
                                        std::size_t columns, std::size_t width);
  std::vector<std::uint32_t> count_bytes(const Parents& crossed);

  Indicators& data_;
  /// Tables under the hash of their columns, and of their columns less one.
  std::unordered_map<std::uint64_t, Shared> known_;
  std::size_t known_counts_ = 0;
  Shared latest_, whole_;
  std::vector<std::uint32_t> summed_, cells_;
};

}  // namespace evidens::networks
