#include <numeric>
#include <string>

#include "bindings/common.hpp"
#include "multivariate/lattice.hpp"
#include "multivariate/smoothing.hpp"
#include "multivariate/stamp.hpp"
#include "multivariate/tree.hpp"
#include "multivariate/truncation.hpp"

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

py::tuple tree_sums(const Tree& tree, const Doubles& points,
                    const std::optional<Array<std::int64_t>>& skip, double tolerance, double floor,
                    const std::optional<Doubles>& directions) {
  require(points.ndim() == 2 && std::size_t(points.shape(1)) == tree.dimensions(), "wrong width");
  require(!skip || skip->size() == points.shape(0), "one row to skip for each point");
  require(!directions || directions->size() == points.size(), "one direction for each point");
  Tree::Query query{view(points), {}, tolerance, floor, {}};
  if (skip) query.skip = view(*skip);
  if (directions) query.directions = view(*directions);
  Doubles logs(points.shape(0)), offsets(directions ? points.shape(0) : 0);
  double *to_logs = logs.mutable_data(), *to_offsets = offsets.mutable_data();
  without_gil([&] { tree.sum(query, to_logs, to_offsets); });
  return py::make_tuple(logs, offsets);
}

/// From the named tuple (origin, transform, offset, shape, terms, wrap).
Lattice read_lattice(const py::tuple& fields) {
  const auto origin = fields[0].cast<Doubles>(), transform = fields[1].cast<Doubles>();
  const auto offset = fields[2].cast<Doubles>(), terms = fields[4].cast<Doubles>();
  const auto shape = fields[3].cast<Sizes>();
  Lattice lattice{};
  const std::size_t d = lattice.dimensions = shape.size();
  const std::size_t order = lattice.order = terms.shape(0);
  lattice.wrap = fields[5].cast<bool>();
  require((d == 2 || d == 3) && (order == 4 || order == 6 || order == 12), "unsupported lattice");
  require(view(origin).size() == d && view(offset).size() == d && view(transform).size() == d * d,
          "the lattice's parts differ in dimension");
  require(view(terms).size() == order * order, "terms must be square");
  require(std::reduce(shape.begin(), shape.end(), 1.0, std::multiplies()) < 2e9, "too many nodes");
  for (std::size_t k = 0; k < order; ++k) std::copy_n(terms.data(k), order, lattice.terms[k]);
  for (std::size_t axis = 0; axis < d; ++axis) {
    require(shape[axis] >= order, "the lattice is narrower than its window");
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

Sizes shape_of(const Lattice& lattice) {
  return {lattice.shape, lattice.shape + lattice.dimensions};
}

py::tuple spread_rows(const py::tuple& fields, const py::array& rows,
                      const std::optional<py::array>& weights) {
  const Lattice lattice = read_lattice(fields);
  const auto columns = columns_of(rows, lattice.dimensions);
  const Column masses = weights_for(weights, rows);
  Doubles nodes(shape_of(lattice));
  const auto to = mutable_view(nodes);
  const auto strays = without_gil([&] { return spread(lattice, columns, masses, to); });
  return py::make_tuple(nodes, to_array(strays));
}

Doubles gather_points(const py::tuple& fields, const Doubles& nodes, const py::array& points) {
  const Lattice lattice = read_lattice(fields);
  require(shape_of(nodes) == shape_of(lattice), "nodes must have the lattice's shape");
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

Doubles smooth_nodes(const py::tuple& fields, const Doubles& nodes, const Doubles& taps,
                     const std::vector<Doubles>& axes) {
  const Lattice lattice = read_lattice(fields);
  require(shape_of(nodes) == shape_of(lattice), "nodes must have the lattice's shape");
  require(axes.size() == lattice.dimensions && taps.size() % 2 == 1, "unsupported grid or taps");
  std::vector<std::span<const double>> lines;
  Sizes shape;
  for (const Doubles& axis : axes) {
    lines.push_back(view(axis));
    shape.push_back(axis.size());
  }
  Doubles values(shape);
  double* to = values.mutable_data();
  without_gil([&] { smooth_onto_grid(lattice, nodes.data(), view(taps), lines, to); });
  return values;
}

py::object stamp_rows(const std::vector<Doubles>& axes, const py::array& rows,
                      const std::optional<py::array>& weights, const Doubles& factor,
                      const std::string& form, int power, double reach) {
  const std::size_t d = axes.size();
  require((d == 2 || d == 3) && view(factor).size() == d * d, "unsupported grid");
  const auto columns = columns_of(rows, d);
  const Column masses = weights_for(weights, rows);
  Grid grid{d, {}, {}, {}, {form_named(form), power, nullptr, 0}, reach};
  std::vector<double> lines[3];
  for (std::size_t axis = 0; axis < d; ++axis) {
    grid.shape[axis] = axes[axis].size();
    require(grid.shape[axis] > 0, "each axis needs a point");
    lines[axis].resize(grid.shape[axis] + kLinePadding);
    std::ranges::copy(view(axes[axis]), lines[axis].begin());
    grid.axes[axis] = lines[axis].data();
    std::copy_n(factor.data() + axis * d, d, grid.factor[axis]);
  }
  Sizes padded(grid.shape, grid.shape + d);
  grid.line = padded.back() = ((padded.back() - 1) / kLinePadding + 2) * kLinePadding;
  Doubles cells(padded);
  const auto to = mutable_view(cells);
  without_gil([&] { stamp(grid, columns, masses, to); });
  return cells[py::make_tuple(py::ellipsis(), py::slice(0, grid.shape[d - 1], 1))];
}

Doubles truncate_kernel(const Doubles& tables, bool shrinks, const std::vector<Doubles>& rules,
                        const Doubles& correlation, const Doubles& below, const Doubles& above) {
  require(below.ndim() == 2 && shape_of(below) == shape_of(above), "ends must be (axes, points)");
  const std::size_t axes = below.shape(0), size = below.shape(1);
  require(axes > 0 && view(correlation).size() == axes * axes, "correlation must be square");
  require(tables.ndim() == 3 && tables.shape(0) > 0 && tables.shape(1) > 1 && tables.shape(2) == 4,
          "tables must be (levels, places, 4)");
  require(!rules.empty(), "a rule is needed");
  const KernelChain chain{tables.data(), shape_of(tables)[0], shape_of(tables)[1] - 1,
                          shrinks,       correlation.data(),  axes};
  std::vector<Rule> held;
  for (const Doubles& rule : rules) {
    const std::size_t served = &rule == &rules.back() ? axes : held.size() + 1;
    require(rule.ndim() == 2 && shape_of(rule)[0] > served, "a rule has too few rows");
    held.push_back({rule.data(), shape_of(rule)[1]});
  }
  Doubles moments(Sizes{axes + 2, size});
  double* to = moments.mutable_data();
  without_gil([&] { truncate(chain, held, view(below), view(above), to); });
  return moments;
}

const Submodule submodule("multivariate", [](py::module_& module) {
  py::class_<Tree>(module, "Tree").def(py::init(&make_tree)).def("sums", tree_sums);
  module.def("spread", spread_rows);
  module.def("stamp", stamp_rows);
  module.def("gather", gather_points);
  module.def("convolve", convolve_nodes);
  module.def("smooth_onto_grid", smooth_nodes);
  module.def("truncate", truncate_kernel);
});

}  // namespace
}  // namespace evidens::bindings::multivariate_module
