#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "sampling/kernels.hpp"

namespace evidens::sampling {

using Values = std::span<const double>;

/// A function between vectors, applied to several chains at once. Safe to share between threads.
class Map {
 public:
  /// `cost` is a rough time for one vector, in nanoseconds.
  Map(std::size_t inputs, std::size_t outputs, double cost)
      : inputs(inputs), outputs(outputs), cost(cost) {}
  virtual ~Map() = default;

  /// `in` and `out` must not overlap. The padding of `out` stays zero.
  virtual void apply(const Rows& in, const Rows& out) const = 0;

  /// The matrix, if the map is one.
  virtual std::optional<Panels> panels() const { return {}; }

  const std::size_t inputs, outputs;
  const double cost;
};

using MapPointer = std::shared_ptr<Map>;

/// shift + scale * x.
MapPointer diagonal_map(Values shift, Values scale);

/// shift + matrix x, for a row-major matrix. Zeros at the ends of rows are skipped, so a lower
/// triangle costs half.
MapPointer dense_map(Values shift, Values matrix);

/// x + outer(inner(x)): an update of low rank, where `inner` has few outputs.
MapPointer low_rank_map(MapPointer inner, MapPointer outer);

/// second(first(x)).
MapPointer composed_map(MapPointer first, MapPointer second);

/// A function of one variable as polynomials on cells, each in a variable that spans [-1, 1].
struct Table {
  static constexpr std::size_t kTerms = 12;

  std::vector<double> edges;
  /// kTerms for each cell, constant first. NaN where no polynomial fitted.
  std::vector<double> coefficients;
  double low, high;
};

/// Coordinate i goes through tables[which[i]], or through exact(which[i], x) where that has a gap.
MapPointer table_map(std::vector<Table> tables, std::vector<std::size_t> which,
                     std::function<double(std::size_t, double)> exact);

/// Runs work(in, begin) on the threads, over groups of at most `group` rows of a row-major array.
void for_row_groups(Values array, std::size_t width, std::size_t group, int threads,
                    const std::function<void(const Rows& in, std::size_t begin)>& work);

/// Rows to take together: enough to share loads of a matrix, and to outweigh a group's set-up if
/// each takes `nanoseconds`; few enough to occupy each thread.
std::size_t group_size(std::size_t rows, int threads, double nanoseconds);

/// Applies a map to each row of a row-major array.
void apply_to_array(const Map& map, Values in, std::span<double> out);

}  // namespace evidens::sampling
