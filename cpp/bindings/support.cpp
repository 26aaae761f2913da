#include "bindings/common.hpp"
#include "support/scan.hpp"
#include "support/sort.hpp"
#include "support/threads.hpp"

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
  without_gil([&] { sort_pairs(values, beside, to, with); });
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

Doubles unsort_results(const Doubles& results, const Array<std::int64_t>& order) {
  require(results.size() == order.size(), "one row for each result");
  Doubles restored(results.size());
  without_gil([&, to = restored.mutable_data()] { unsort(view(results), order.data(), to); });
  return restored;
}

/// Most of a long copy's time goes on fresh pages, which threads can fetch side by side.
Doubles copy_floats(const py::array& array) {
  constexpr std::size_t kChunk = 1 << 18;
  const Column values = column(array);
  Doubles copy(values.size);
  without_gil([&, to = copy.mutable_data()] {
    const int threads = threads_for(0.5 * values.size);
    parallel_pieces(values.size, kChunk, threads, [&](std::size_t begin, std::size_t end) {
      const double* from = values.read(begin, end - begin, to + begin);
      if (from != to + begin) std::copy_n(from, end - begin, to + begin);
    });
  });
  return copy;
}

const Submodule submodule("support", [](py::module_& module) {
  module.attr("MAX_SCAN_COLUMNS") = kMaxScanColumns;
  module.def("scan", scan_table, "table"_a, "columns"_a);
  module.def("copy_floats", copy_floats);
  module.def("unsort", unsort_results);
  module.def("sort", sort);
  module.def("sort_with_order", sort_with_order);
});

}  // namespace
}  // namespace evidens::bindings::support_module
