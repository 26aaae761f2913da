#include <algorithm>

#include "bindings/bandwidth_arguments.hpp"
#include "groups/estimates.hpp"
#include "groups/partition.hpp"
#include "sketch/coarsen.hpp"

namespace evidens::bindings::scale_module {
namespace {

using Indices = Array<std::int64_t>;
/// Changed in place, so never converted.
using Table = py::array_t<double, py::array::c_style>;

sketch::Window window_view(double* powers, py::ssize_t size, double origin, double width) {
  const py::ssize_t cells = size / 4 - py::ssize_t{sketch::Window::kScratchRows};
  require(cells >= 0 && size % 4 == 0 && size < 1 << 30, "malformed window");
  return {origin, width, static_cast<std::size_t>(cells), powers};
}

sketch::SortedPoints points_view(const Doubles& values, const Doubles& weights) {
  require(values.size() == weights.size(), "weights and values differ in length");
  return {view(values), view(weights)};
}

/// An array that takes over the vector's memory.
Doubles adopted(std::vector<double>&& values) {
  using Vector = std::vector<double>;
  auto* owned = new Vector(std::move(values));
  const py::capsule owner(owned, [](void* vector) { delete static_cast<Vector*>(vector); });
  return Doubles(static_cast<py::ssize_t>(owned->size()), owned->data(), owner);
}

py::tuple as_tuple(sketch::Points&& points) {
  return py::make_tuple(adopted(std::move(points.values)), adopted(std::move(points.weights)));
}

py::tuple fill_window(Table powers, double origin, double width, const py::array& values,
                      const std::optional<py::array>& weights) {
  const sketch::Window window = window_view(powers.mutable_data(), powers.size(), origin, width);
  const Column data = column(values), their_weights = weights_for(data, weights);
  auto outside = without_gil([&] { return sketch::fill_window(data, their_weights, window); });
  if (weights) return as_tuple(std::move(outside));
  return py::make_tuple(adopted(std::move(outside.values)), py::none());
}

py::tuple window_points(Table powers, double origin, double width) {
  const sketch::Window window = window_view(powers.mutable_data(), powers.size(), origin, width);
  double heaviest = 0;
  const py::tuple points =
      as_tuple(without_gil([&] { return sketch::window_points(window, heaviest); }));
  return py::make_tuple(points[0], points[1], heaviest);
}

py::tuple merge_points(const Doubles& values, const Doubles& weights, const Doubles& other_values,
                       const Doubles& other_weights) {
  const auto first = points_view(values, weights), other = points_view(other_values, other_weights);
  return as_tuple(without_gil([&] { return sketch::merge_points(first, other); }));
}

double heaviest_interval(const Doubles& values, const Doubles& weights, double length) {
  const auto points = points_view(values, weights);
  return without_gil([&] { return sketch::heaviest_interval(points, length); });
}

py::tuple coarsen(const Doubles& values, const Doubles& weights, const Doubles& allowed) {
  require(view(allowed).size() == sketch::kLevels, "one allowed weight for each level");
  const auto points = points_view(values, weights);
  std::vector<double> merged(sketch::kLevels);
  const py::tuple fewer =
      as_tuple(without_gil([&] { return sketch::coarsen(points, view(allowed), merged); }));
  return py::make_tuple(fewer[0], fewer[1], to_array(merged));
}

py::tuple encode(const Array<std::uint8_t>& keys, std::int32_t most) {
  require(keys.ndim() == 2 && most >= 0, "expected a row of bytes for each key");
  Array<std::int32_t> codes(keys.shape(0));
  const auto out = mutable_view(codes);
  const auto* bytes = reinterpret_cast<const char*>(keys.data());
  const auto width = static_cast<std::size_t>(keys.shape(1));
  const auto distinct = without_gil([&] { return groups::encode(bytes, width, most, out); });
  return py::make_tuple(codes, to_array(distinct.firsts), to_array(distinct.counts));
}

Doubles scatter(const Array<std::int32_t>& codes, const Indices& offsets, const py::array& values) {
  const Column data = column(values);
  require(data.size == view(codes).size(), "codes and values differ in length");
  Doubles sorted(codes.size());
  const auto out = mutable_view(sorted);
  const auto first = view(offsets);
  without_gil([&] { groups::scatter(view(codes), {first.begin(), first.end()}, data, out); });
  return sorted;
}

/// A checked copy of where some runs start, and where the last one ends.
std::vector<std::size_t> run_starts(const Indices& starts, py::ssize_t size) {
  std::vector<std::size_t> copy(view(starts).begin(), view(starts).end());
  require(!copy.empty() && std::is_sorted(copy.begin(), copy.end()) &&
              copy.back() <= static_cast<std::size_t>(size),
          "malformed starts");
  return copy;
}

groups::Groups groups_view(const Doubles& values, const std::optional<Doubles>& weights,
                           const Indices& starts) {
  return {view(values), data_of(weights, values), run_starts(starts, values.size())};
}

py::tuple group_bandwidths(const Doubles& values, const std::optional<Doubles>& weights,
                           const Indices& starts, std::optional<double> effective_size,
                           const PackedSettings& packed) {
  const groups::Groups all = groups_view(values, weights, starts);
  const bandwidth::Settings settings = settings_view(packed);
  Doubles bandwidths(starts.size() - 1);
  Array<std::int32_t> failures(starts.size() - 1);
  double* chosen = bandwidths.mutable_data();
  std::int32_t* failed = failures.mutable_data();
  without_gil([&] { groups::group_bandwidths(all, settings, effective_size, chosen, failed); });
  return py::make_tuple(bandwidths, failures);
}

Doubles group_densities(const Doubles& values, const std::optional<Doubles>& weights,
                        const Indices& starts, const PackedShape& packed, const Doubles& bandwidths,
                        const Doubles& points, const std::optional<Indices>& point_starts) {
  const groups::Groups all = groups_view(values, weights, starts);
  require(view(bandwidths).size() == all.count(), "one bandwidth for each group");
  const kde::Shape shape = shape_view(packed);
  groups::GroupPoints at{view(points), {}};
  if (point_starts) {
    require(point_starts->size() == starts.size(), "a run of points for each group");
    at.starts = run_starts(*point_starts, points.size());
  }
  Doubles table(static_cast<py::ssize_t>(at.before(all.count())));
  double* out = table.mutable_data();
  without_gil([&] { groups::group_densities(all, shape, view(bandwidths), at, out); });
  return table;
}

const Submodule submodule("scale", [](py::module_& module) {
  module.def("fill_window", fill_window, "powers"_a.noconvert(), "origin"_a, "width"_a, "values"_a,
             "weights"_a);
  module.def("window_points", window_points);
  module.def("merge_points", merge_points);
  module.def("heaviest_interval", heaviest_interval);
  module.def("coarsen", coarsen);
  module.def("encode", encode);
  module.def("scatter", scatter);
  module.def("group_bandwidths", group_bandwidths);
  module.def("group_densities", group_densities);
});

}  // namespace
}  // namespace evidens::bindings::scale_module
