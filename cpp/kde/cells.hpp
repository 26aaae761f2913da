#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "support/column.hpp"

namespace evidens::kde {

/// Sums of w t^k for k < terms in each of some cells, where t is an observation's offset from its
/// cell's anchor. Slot 0 and slot cells + 1 take what falls below and above the cells, and a few
/// spare slots follow.
class PowerSums {
 public:
  static constexpr std::size_t kSpareSlots = 8;

  /// `terms` is 4, 8, 16 or 24.
  PowerSums(std::size_t cells, std::size_t terms)
      : cells_(cells), terms_(terms), lines_(((cells + 2 + kSpareSlots) * terms + 7) / 8) {}

  static std::size_t terms_for(std::size_t needed) {
    return needed <= 4 ? 4 : (needed + 7) / 8 * 8;
  }

  std::size_t cells() const { return cells_; }
  std::size_t terms() const { return terms_; }
  double* slots() { return reinterpret_cast<double*>(lines_.data()); }
  const double* cell(std::size_t index) const {
    return reinterpret_cast<const double*>(lines_.data()) + (index + 1) * terms_;
  }

  /// A value that is NaN or infinite spoils one of the two slots outside the cells.
  bool has_finite_ends() const;

  /// Adds the other sums to these, and zeroes them.
  void absorb(PowerSums& other);

 private:
  struct alignas(64) CacheLine {
    double values[8] = {};
  };

  std::size_t cells_, terms_;
  std::vector<CacheLine> lines_;
};

/// Most cells in one binning.
constexpr std::size_t kMaxCells = std::size_t{1} << 30;

/// Cells of one width from `origin` on, anchored at their middles. Edges and anchors are exact
/// however far they lie from zero, because they are multiples of a number with few bits.
struct EvenCells {
  /// The widest usable width that is at most `width`: within 12% of it, with four significant bits.
  static double usable_width(double width);

  /// Whether float64 holds the anchors of such cells over [low, high].
  static bool can_cover(double low, double high, double width);

  /// Those cells, with one to spare at each end for what rounding puts just outside.
  static EvenCells over(double low, double high, double width);

  double origin, width;
  std::size_t count;
};

/// Edges that repeat with a period, as those of an even grid do: edge i is near
/// origin + period * (i / count + phases[i % count]), with 0 = phases[0] <= phases[1] <= ... <= 1.
struct EdgePattern {
  static constexpr std::size_t kMaxPhases = 3;

  double origin, period, tolerance;
  std::size_t count;
  std::array<double, kMaxPhases> phases;

  /// Writes the pattern's first `size` edges.
  void fill(double* edges, std::size_t size) const {
    for (std::size_t phase = 0; phase < count; ++phase) {
      for (std::size_t i = phase, turn = 0; i < size; i += count, ++turn) {
        edges[i] = origin + period * (static_cast<double>(turn) + phases[phase]);
      }
    }
  }
};

/// Cells between increasing edges. An observation belongs to the last edge that it is not below,
/// exactly. A table of even buckets over the bulk of the data finds it in O(1), and bisection does
/// where the edges are crowded. With a pattern, arithmetic alone finds it unless it is near an
/// edge.
struct UnevenCells {
  /// Edges compared at once; the edges are padded with this many NaNs.
  static constexpr std::size_t kProbe = 8;

  /// `values` only guides the table.
  UnevenCells(std::span<const double> edges, const Column& values,
              std::optional<EdgePattern> pattern = {});

  std::size_t count;
  std::vector<double> edges;
  /// By slot.
  std::vector<double> anchors;
  double origin, buckets_per_unit, last_bucket;
  /// For each bucket, and one past the last, the number of edges in earlier buckets.
  std::vector<std::uint32_t> edges_before;
  /// If set, the edges are within `pattern->tolerance` periods of it, and the anchors lie on it.
  std::optional<EdgePattern> pattern;
};

/// Bins unsorted observations, with t = (value - anchor) / unit. `weights` may be absent.
/// O(n + cells), threaded, with no copy of the data. Partial sums are merged every 2^18 to 2^20
/// observations, which keeps rounding near 1e-11 of a cell's weight even if all of them are tied.
PowerSums bin_powers(const Column& values, const Column& weights, const EvenCells& cells,
                     double unit, std::size_t terms);
PowerSums bin_powers(const Column& values, const Column& weights, const UnevenCells& cells,
                     double unit, std::size_t terms);

/// Observations [begin, end) of a sample, to be added to `sums`.
struct BinningTask {
  const Column& values;
  const Column& weights;
  std::size_t begin, end;
  double unit;
  PowerSums& sums;
};

template <Isa>
void bin_even(const BinningTask& task, const EvenCells& cells);
template <Isa>
void bin_uneven(const BinningTask& task, const UnevenCells& cells);

}  // namespace evidens::kde
