#pragma once

// Python's shapes and samples as the views that cpp/kde takes.

#include "bindings/common.hpp"
#include "kde/shape.hpp"

namespace evidens::bindings {

/// `shapes.Packed`: breaks, table, step and scale. It owns the arrays that its view points into.
using PackedShape = std::tuple<Doubles, Doubles, double, double>;

inline kde::Shape shape_view(const PackedShape& packed) {
  const auto& [breaks, table, step, scale] = packed;
  require(table.ndim() == 3 && table.size() > 0 && scale > 0.1 && scale < 10, "malformed shape");
  const kde::Shape shape{view(breaks), view(table), static_cast<std::size_t>(table.shape(2)), step,
                         scale};
  require(shape.terms <= kde::kMaxTerms, "the shape has too many terms");
  require(shape.gaussian() || shape.table.size() == 3 * shape.pieces() * shape.terms,
          "the shape's table does not match its breaks");
  return shape;
}

/// The range in which a bandwidth, its reciprocal and its multiples are all finite.
inline void require_bandwidth(double bandwidth) {
  require(bandwidth >= 1e-306 && bandwidth <= 1e306,
          "bandwidth must lie between 1e-306 and 1e306; rescale the data");
}

inline Column weights_for(const Column& values, const std::optional<py::array>& weights) {
  const Column result = column(weights);
  require(!weights || result.size == values.size, "weights and values differ in length");
  return result;
}

inline const double* data_of(const std::optional<Doubles>& weights, const Doubles& values) {
  require(!weights || weights->size() == values.size(), "weights and values differ in length");
  return weights ? weights->data() : nullptr;
}

}  // namespace evidens::bindings
