#include "sampling/maps.hpp"

#include <algorithm>
#include <cmath>

#include "support/threads.hpp"

namespace evidens::sampling {
namespace {

Aligned with_padding(Values values) {
  Aligned copy(padded(values.size()));
  std::ranges::copy(values, copy.begin());
  return copy;
}

class DiagonalMap : public Map {
 public:
  DiagonalMap(Values shift, Values scale)
      : Map(shift.size(), shift.size(), 0.2 * shift.size()),
        shift_(with_padding(shift)),
        scale_(with_padding(scale)) {}

  void apply(const Rows& in, const Rows& out) const override {
    EVIDENS_DISPATCH(rescale)(shift_.data(), scale_.data(), shift_.size(), in, out);
  }

 private:
  Aligned shift_, scale_;
};

class DenseMap : public Map {
 public:
  DenseMap(Values shift, Values matrix)
      : Map(matrix.size() / shift.size(), shift.size(), 0.06 * matrix.size()),
        shift_(with_padding(shift)),
        values_(padded(outputs) * inputs),
        ends_(padded(outputs) / kLine),
        panels_per_checkpoint_(kLine * (1 + kEntriesPerCheckpoint / (inputs * kLine * kLine))) {
    std::size_t end = 0;
    for (std::size_t row = 0; row < outputs; ++row) {
      double* to = values_.data() + row / kLine * kLine * inputs + row % kLine;
      for (std::size_t column = 0; column < inputs; ++column) {
        to[column * kLine] = matrix[row * inputs + column];
        if (column >= end && to[column * kLine] != 0) end = column + 1;
      }
      ends_[row / kLine] = end;
      if (row % 256 == 255) checkpoint();
    }
  }

  void apply(const Rows& in, const Rows& out) const override {
    for (std::size_t panel = 0; panel < ends_.size(); panel += panels_per_checkpoint_) {
      if (panel > 0) checkpoint();
      const std::size_t row = panel * kLine;
      const Panels panels{&values_[row * inputs], &shift_[row], &ends_[panel],
                          std::min(panels_per_checkpoint_, ends_.size() - panel), inputs};
      EVIDENS_DISPATCH(multiply)(panels, in, out.at(out.offset + row));
    }
  }

  std::optional<Panels> panels() const override {
    return Panels{values_.data(), shift_.data(), ends_.data(), ends_.size(), inputs};
  }

 private:
  static constexpr std::size_t kEntriesPerCheckpoint = 1 << 20;

  Aligned shift_, values_;
  std::vector<std::size_t> ends_;
  std::size_t panels_per_checkpoint_;
};

class ComposedMap : public Map {
 public:
  ComposedMap(MapPointer first, MapPointer second)
      : Map(first->inputs, second->outputs, first->cost + second->cost),
        first_(std::move(first)),
        second_(std::move(second)) {}

  void apply(const Rows& in, const Rows& out) const override {
    const Records between(in.count, first_->outputs);
    first_->apply(in, between.first(in.count));
    second_->apply(between.first(in.count), out);
  }

 private:
  MapPointer first_, second_;
};

class LowRankMap : public ComposedMap {
 public:
  using ComposedMap::ComposedMap;

  void apply(const Rows& in, const Rows& out) const override {
    ComposedMap::apply(in, out);
    for (std::size_t row = 0; row < in.count; ++row) {
      std::transform(in[row], in[row] + inputs, out[row], out[row], std::plus{});
    }
  }
};

/// NaN outside the table's cells and in its gaps.
double look_up(const Table& table, double x) {
  if (!(x >= table.edges.front() && x < table.edges.back())) return NAN;
  std::size_t cell = 0;
  for (std::size_t count = table.edges.size() - 1; count > 1; count -= count / 2) {
    cell += table.edges[cell + count / 2] <= x ? count / 2 : 0;
  }
  const double left = table.edges[cell], right = table.edges[cell + 1];
  const double t = (2 * x - (left + right)) / (right - left);
  double value = 0;
  for (std::size_t k = Table::kTerms; k-- > 0;) {
    value = value * t + table.coefficients[cell * Table::kTerms + k];
  }
  return value < table.low ? table.low : value > table.high ? table.high : value;
}

class TableMap : public Map {
 public:
  TableMap(std::vector<Table> tables, std::vector<std::size_t> which,
           std::function<double(std::size_t, double)> exact)
      : Map(which.size(), which.size(), 20.0 * which.size()),
        tables_(std::move(tables)),
        which_(std::move(which)),
        exact_(std::move(exact)) {}

  void apply(const Rows& in, const Rows& out) const override {
    for (std::size_t row = 0; row < in.count; ++row) {
      for (std::size_t i = 0; i < inputs; ++i) {
        const double value = look_up(tables_[which_[i]], in[row][i]);
        out[row][i] = std::isnan(value) ? exact_(which_[i], in[row][i]) : value;
      }
    }
  }

 private:
  std::vector<Table> tables_;
  std::vector<std::size_t> which_;
  std::function<double(std::size_t, double)> exact_;
};

}  // namespace

MapPointer diagonal_map(Values shift, Values scale) {
  return std::make_shared<DiagonalMap>(shift, scale);
}

MapPointer dense_map(Values shift, Values matrix) {
  return std::make_shared<DenseMap>(shift, matrix);
}

MapPointer low_rank_map(MapPointer inner, MapPointer outer) {
  return std::make_shared<LowRankMap>(std::move(inner), std::move(outer));
}

MapPointer composed_map(MapPointer first, MapPointer second) {
  return std::make_shared<ComposedMap>(std::move(first), std::move(second));
}

MapPointer table_map(std::vector<Table> tables, std::vector<std::size_t> which,
                     std::function<double(std::size_t, double)> exact) {
  return std::make_shared<TableMap>(std::move(tables), std::move(which), std::move(exact));
}

std::size_t group_size(std::size_t rows, int threads, double nanoseconds) {
  const auto most = 8 * static_cast<std::size_t>(std::clamp(300 / nanoseconds, 1.0, 16.0));
  return std::clamp<std::size_t>((rows + threads - 1) / threads, 1, most);
}

void for_row_groups(Values array, std::size_t width, std::size_t group, int threads,
                    const std::function<void(const Rows&, std::size_t)>& work) {
  const std::size_t rows = array.size() / width;
  parallel_pieces(rows, group, threads, [&](std::size_t begin, std::size_t end) {
    const std::size_t count = end - begin;
    Records in(count, width);
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(&array[(begin + row) * width], width, in[row]);
    }
    work(in.first(count), begin);
  });
}

void apply_to_array(const Map& map, Values in, std::span<double> out) {
  const std::size_t rows = in.size() / map.inputs;
  const double cost = 10 + map.cost + 0.3 * (map.inputs + map.outputs);
  const int threads = threads_for(cost * rows);
  const auto work = [&](const Rows& group, std::size_t begin) {
    Records results(group.count, map.outputs);
    map.apply(group, results.first(group.count));
    for (std::size_t row = 0; row < group.count; ++row) {
      std::copy_n(results[row], map.outputs, &out[(begin + row) * map.outputs]);
    }
  };
  for_row_groups(in, map.inputs, group_size(rows, threads, cost), threads, work);
}

}  // namespace evidens::sampling
