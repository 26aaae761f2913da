#include "bindings/common.hpp"
#include "support/scan.hpp"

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

const Submodule submodule("support", [](py::module_& module) {
  module.attr("MAX_SCAN_COLUMNS") = kMaxScanColumns;
  module.def("scan", scan_table, "table"_a, "columns"_a);
});

}  // namespace
}  // namespace evidens::bindings::support_module
