#include "bindings/common.hpp"
#include "support/scan.hpp"
#include "support/sort.hpp"

namespace evidens::bindings::support_module {
namespace {

py::list scan_table(const py::array& table, std::size_t columns) {
  const Column values = column(table);
  require(columns >= 1 && columns <= kMaxScanColumns, "too many columns for one scan");
  py::list extents;
  for (const Extent& extent : without_gil([&] { return scan(values, columns); })) {
    extents.append(py::make_tuple(extent.low, extent.high, extent.sum, extent.sum_of_squares));
  }
  return extents;
}

py::tuple sort(const py::array& array, const std::optional<py::array>& companions) {
  const Column values = column(array), beside = column(companions);
  require(!companions || beside.size == values.size, "one companion for each value");
  Doubles sorted(values.size), moved(companions ? values.size : 0);
  double *to = sorted.mutable_data(), *with = moved.mutable_data();
  without_gil([&] { companions ? sort_pairs(values, beside, to, with) : sort_values(values, to); });
  return py::make_tuple(sorted, companions ? py::object(moved) : py::none());
}

py::tuple sort_with_order(const py::array& array) {
  const Column values = column(array);
  Doubles sorted(values.size);
  Array<std::int64_t> order(values.size);
  without_gil([&, to = sorted.mutable_data(), rows = order.mutable_data()] {
    sort_rows(values, to, rows);
  });
  return py::make_tuple(sorted, order);
}

const Submodule submodule("support", [](py::module_& module) {
  module.attr("MAX_SCAN_COLUMNS") = kMaxScanColumns;
  module.def("scan", scan_table, "table"_a, "columns"_a);
  module.def("sort", sort);
  module.def("sort_with_order", sort_with_order);
});

}  // namespace
}  // namespace evidens::bindings::support_module
