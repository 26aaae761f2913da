#pragma once

// Python's description of a selector as the settings that cpp/bandwidth takes.

#include "bandwidth/select.hpp"
#include "bindings/kde_arguments.hpp"

namespace evidens::bindings {

/// `kde.bandwidth.Settings`. It owns the arrays that its view points into.
using PackedSettings =
    std::tuple<int, PackedShape, PackedShape, int, double, double, double, int, double>;

inline bandwidth::Settings settings_view(const PackedSettings& packed) {
  const auto& [method, shape, convolution, order, scale, low, high, boundary, minimum] = packed;
  require(method >= 0 && method <= static_cast<int>(bandwidth::Rule::likelihood), "unknown method");
  require(order >= 2 && order <= 6 && scale > 0 && low < high && minimum >= 0,
          "malformed settings");
  return {static_cast<bandwidth::Rule>(method),
          {shape_view(shape), shape_view(convolution), order, scale},
          {low, high, static_cast<bandwidth::Boundary>(boundary)},
          minimum};
}

}  // namespace evidens::bindings
