#include <string>

#include "bindings/common.hpp"
#include "multivariate/lattice.hpp"
#include "multivariate/stamp.hpp"
#include "multivariate/tree.hpp"

namespace evidens::bindings::multivariate_module {
namespace {

using namespace multivariate;
using Sizes = std::vector<std::size_t>;

Profile::Form form_named(const std::string& name) {
  using enum Profile::Form;
  return name == "gaussian" ? gaussian : name == "power" ? power : name == "cone" ? cone : series;
}

Tree make_tree(const Doubles& rows, const std::optional<Doubles>& weights, const Doubles& factor,
               const std::string& form, int power, const std::vector<double>& series, bool sorted) {
  require(rows.ndim() == 2 && rows.size() > 0, "rows must be a table");
  require(!weights || weights->size() == rows.shape(0), "one weight for each row");
  require(factor.size() == rows.shape(1) * rows.shape(1), "factor must be square");
  const Profile profile{form_named(form), power, series.data(), series.size()};
  const auto masses = weights ? view(*weights) : std::span<const double>();
  return without_gil(
      [&] { return Tree(view(rows), masses, view(factor), rows.shape(1), profile, sorted); });
}

Doubles log_sums(const Tree& tree, const Doubles& points,
                 const std::optional<Array<std::int64_t>>& skip, double tolerance, double floor) {
  require(points.ndim() == 2 && std::size_t(points.shape(1)) == tree.dimensions(), "wrong width");
  require(!skip || skip->size() == points.shape(0), "one row to skip for each point");
  Doubles sums(points.shape(0));
  const auto skipped = skip ? view(*skip) : std::span<const std::int64_t>();
  const auto to = mutable_view(sums);
  without_gil([&] { tree.log_sums(view(points), skipped, tolerance, floor, to); });
  return sums;
}

/// From the named tuple (origin, transform, offset, shape, order, wrap).
Lattice read_lattice(const py::tuple& fields) {
  const auto origin = fields[0].cast<Doubles>(), transform = fields[1].cast<Doubles>();
  const auto offset = fields[2].cast<Doubles>();
  const auto shape = fields[3].cast<Sizes>();
  Lattice lattice{};
  const std::size_t d = lattice.dimensions = shape.size();
  const std::size_t order = lattice.order = fields[4].cast<std::size_t>();
  lattice.wrap = fields[5].cast<bool>();
  require((d == 2 || d == 3) && (order == 4 || order == 8 || order == 12), "unsupported lattice");
  require(view(origin).size() == d && view(offset).size() == d && view(transform).size() == d * d,
          "the lattice's parts differ in dimension");
  for (std::size_t axis = 0; axis < d; ++axis) {
    require(shape[axis] >= order, "the lattice is narrower than its spline");
    lattice.shape[axis] = shape[axis];
    lattice.origin[axis] = origin.data()[axis];
    lattice.offset[axis] = offset.data()[axis];
    std::copy_n(transform.data() + axis * d, d, lattice.transform[axis]);
  }
  return lattice;
}

std::vector<Column> columns_of(const py::array& table, std::size_t dimensions) {
  require(table.ndim() == 2 && std::size_t(table.shape(1)) == dimensions, "wrong width");
  std::vector<Column> columns;
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    columns.push_back(column(table[py::make_tuple(py::ellipsis(), axis)].cast<py::array>()));
  }
  return columns;
}

Column weights_for(const std::optional<py::array>& weights, const py::array& rows) {
  require(!weights || weights->size() == rows.shape(0), "one weight for each row");
  return column(weights);
}

Sizes shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

py::tuple spread_rows(const py::tuple& fields, const py::array& rows,
                      const std::optional<py::array>& weights) {
  const Lattice lattice = read_lattice(fields);
  const auto columns = columns_of(rows, lattice.dimensions);
  const Column masses = weights_for(weights, rows);
  Doubles nodes(Sizes(lattice.shape, lattice.shape + lattice.dimensions));
  const auto to = mutable_view(nodes);
  const auto strays = without_gil([&] { return spread(lattice, columns, masses, to); });
  return py::make_tuple(nodes, to_array(strays));
}

Doubles gather_points(const py::tuple& fields, const Doubles& nodes, const py::array& points) {
  const Lattice lattice = read_lattice(fields);
  require(shape_of(nodes) == Sizes(lattice.shape, lattice.shape + lattice.dimensions),
          "nodes must have the lattice's shape");
  const auto columns = columns_of(points, lattice.dimensions);
  Doubles values(points.shape(0));
  double* to = values.mutable_data();
  without_gil([&] { gather(lattice, nodes.data(), columns, to); });
  return values;
}

Doubles convolve_nodes(const Doubles& nodes, const Doubles& taps) {
  require(nodes.ndim() > 0 && nodes.size() > 0 && taps.size() > 0, "nothing to convolve");
  const Sizes shape = shape_of(nodes);
  Sizes grown = shape;
  for (std::size_t& length : grown) length += taps.size() - 1;
  Doubles result(grown);
  double* to = result.mutable_data();
  without_gil([&] { convolve(nodes.data(), shape, view(taps), to); });
  return result;
}

py::object stamp_rows(std::vector<std::vector<double>> axes, const py::array& rows,
                      const std::optional<py::array>& weights, const Doubles& factor,
                      const std::string& form, int power, double reach) {
  const std::size_t d = axes.size();
  require((d == 2 || d == 3) && view(factor).size() == d * d, "unsupported grid");
  const auto columns = columns_of(rows, d);
  const Column masses = weights_for(weights, rows);
  Grid grid{d, {}, {}, {}, {form_named(form), power, nullptr, 0}, reach};
  for (std::size_t axis = 0; axis < d; ++axis) {
    require((grid.shape[axis] = axes[axis].size()) > 1, "each axis needs two points");
    axes[axis].resize(axes[axis].size() + kLinePadding);
    grid.axes[axis] = axes[axis].data();
    std::copy_n(factor.data() + axis * d, d, grid.factor[axis]);
  }
  Sizes padded(grid.shape, grid.shape + d);
  padded.back() += kLinePadding;
  Doubles cells(padded);
  const auto to = mutable_view(cells);
  without_gil([&] { stamp(grid, columns, masses, to); });
  return cells[py::make_tuple(py::ellipsis(), py::slice(0, grid.shape[d - 1], 1))];
}

const Submodule submodule("multivariate", [](py::module_& module) {
  py::class_<Tree>(module, "Tree").def(py::init(&make_tree)).def("log_sums", log_sums);
  module.def("spread", spread_rows);
  module.def("stamp", stamp_rows);
  module.def("gather", gather_points);
  module.def("convolve", convolve_nodes);
});

}  // namespace
}  // namespace evidens::bindings::multivariate_module
