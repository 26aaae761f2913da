#include <algorithm>

#include "bindings/kde_arguments.hpp"
#include "kde/binned_sums.hpp"
#include "kde/panels.hpp"
#include "kde/sweep.hpp"
#include "kde/tree.hpp"

namespace evidens::bindings::kde_module {
namespace {

using MaybeArray = std::optional<py::array>;

Doubles shape_values(const PackedShape& packed, const Doubles& u) {
  const kde::Shape shape = shape_view(packed);
  Doubles values(u.size());
  EVIDENS_DISPATCH(kde::shape_values)(shape, view(u), values.mutable_data());
  return values;
}

bool is_increasing(const Doubles& points) {
  const auto values = view(points);
  if (values.empty()) return true;
  constexpr std::size_t kBlock = 1024;
  double disorder = 0;
  for (std::size_t first = 1; first < values.size() && disorder == 0; first += kBlock) {
    // With no early exit, this loop vectorises.
    for (std::size_t i = first; i < std::min(first + kBlock, values.size()); ++i) {
      disorder = values[i - 1] <= values[i] ? disorder : 1;
    }
  }
  return disorder == 0 && std::isfinite(values.front()) && std::isfinite(values.back());
}

Doubles binned_sums(const py::array& values, const MaybeArray& weights, double low, double high,
                    const std::vector<PackedShape>& packed, double bandwidth,
                    const Doubles& points) {
  require_bandwidth(bandwidth);
  require(!packed.empty(), "no shape to sum");
  const Column data = column(values);
  const kde::Observations observations{data, weights_for(data, weights), low, high};
  std::vector<kde::Shape> shapes;
  for (const PackedShape& shape : packed) shapes.push_back(shape_view(shape));
  Doubles sums({shapes.size(), view(points).size()});
  double* out = sums.mutable_data();
  without_gil([&] { kde::binned_sums(observations, shapes, bandwidth, view(points), out); });
  return sums;
}

/// Null unless the points are finite and in order, and the values are checked or proved finite.
std::optional<Doubles> binned_density(const py::array& values, const MaybeArray& weights,
                                      double low, double high, bool is_checked, double total_weight,
                                      const PackedShape& packed, bool is_signed, double bandwidth,
                                      const Doubles& points) {
  require_bandwidth(bandwidth);
  if (!is_increasing(points)) return {};
  const Column data = column(values);
  const kde::Observations observations{data, weights_for(data, weights), low, high};
  const kde::Shape shape = shape_view(packed);
  Doubles density(points.size());
  const std::span<double> out = mutable_view(density);
  const bool proved_finite = without_gil([&] {
    return kde::binned_sums(observations, {&shape, 1}, bandwidth, view(points), out.data());
  });
  if (!is_checked && !proved_finite) return {};
  const double per_weight = 1 / total_weight, per_unit = 1 / bandwidth;
  for (double& sum : out) sum = (is_signed ? sum : std::abs(sum)) * per_weight * per_unit;
  return density;
}

py::tuple sorted_sums(const Doubles& values, const std::optional<Doubles>& weights,
                      const PackedShape& packed, double bandwidth, const Doubles& points,
                      bool with_errors) {
  require_bandwidth(bandwidth);
  const kde::Sources sources{view(values), data_of(weights, values)};
  const kde::Shape shape = shape_view(packed);
  Doubles sums(points.size()), errors(with_errors ? points.size() : 0);
  const kde::SweepTask task{sources,
                            shape,
                            bandwidth,
                            view(points),
                            sums.mutable_data(),
                            with_errors ? errors.mutable_data() : nullptr};
  without_gil([&] { kde::kernel_sums(task); });
  return py::make_tuple(sums, errors);
}

/// A tree and the arrays that it views.
struct OwningTree {
  Doubles values;
  std::optional<Doubles> weights;
  kde::Tree tree;
};

OwningTree build_tree(const Doubles& values, const std::optional<Doubles>& weights) {
  require(values.size() > 0, "a tree needs at least one value");
  const double* their_weights = data_of(weights, values);
  return {values, weights, without_gil([&] { return kde::Tree(view(values), their_weights); })};
}

kde::Shape shape_for_tree(const PackedShape& packed, double bandwidth) {
  require_bandwidth(std::abs(bandwidth));
  const kde::Shape shape = shape_view(packed);
  require(shape.terms <= kde::Tree::kTerms, "the shape has too many terms for the tree");
  return shape;
}

std::pair<double, double> tree_sum(const OwningTree& owner, const PackedShape& packed,
                                   double bandwidth, double point) {
  const kde::ScaledSum sum = owner.tree.sum(shape_for_tree(packed, bandwidth), bandwidth, point);
  return {sum.mantissa, sum.exponent};
}

py::tuple tree_sums(const OwningTree& owner, const PackedShape& packed, double bandwidth,
                    const Doubles& points, const std::optional<Array<std::int64_t>>& skipped) {
  require(!skipped || skipped->size() == points.size(), "one skipped index for each point");
  const kde::Shape shape = shape_for_tree(packed, bandwidth);
  Doubles mantissas(points.size()), exponents(points.size());
  const auto mantissa = mutable_view(mantissas), exponent = mutable_view(exponents);
  without_gil([&] {
    owner.tree.sums(shape, bandwidth, view(points), skipped ? skipped->data() : nullptr,
                    mantissa.data(), exponent.data());
  });
  return py::make_tuple(mantissas, exponents);
}

/// The edges, the polynomials, and the masses below and above each edge.
using PackedPanels = std::tuple<Doubles, Doubles, Doubles, Doubles>;

kde::Panels panels_view(const PackedPanels& packed) {
  const auto& [edges, rising, below, above] = packed;
  require(edges.size() > 1 && below.size() == edges.size() && above.size() == edges.size() &&
              view(rising).size() == (view(edges).size() - 1) * kde::Panels::kTerms,
          "malformed panels");
  return {view(edges), rising.data(), below.data(), above.data()};
}

Doubles panel_tails(const PackedPanels& packed, const Doubles& points, bool upper) {
  const kde::Panels panels = panels_view(packed);
  Doubles masses(points.size());
  without_gil([&, out = masses.mutable_data()] { panels.tails(view(points), upper, out); });
  return masses;
}

Doubles panel_quantiles(const PackedPanels& packed, const Doubles& masses) {
  const kde::Panels panels = panels_view(packed);
  Doubles points(masses.size());
  without_gil([&, out = points.mutable_data()] { panels.quantiles(view(masses), out); });
  return points;
}

const Submodule submodule("kde", [](py::module_& module) {
  module.def("shape_values", shape_values);
  module.def("is_increasing", is_increasing);
  module.def("binned_sums", binned_sums);
  module.def("binned_density", binned_density);
  module.def("sorted_sums", sorted_sums);
  module.def("panel_tails", panel_tails);
  module.def("panel_quantiles", panel_quantiles);
  py::class_<OwningTree>(module, "Tree")
      .def(py::init(&build_tree))
      .def("sum", tree_sum)
      .def("sums", tree_sums);
});

}  // namespace
}  // namespace evidens::bindings::kde_module
