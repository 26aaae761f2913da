#include "bindings/common.hpp"

namespace evidens::bindings {

Column column(const std::optional<py::array>& array) {
  if (!array) return {};
  require(array->ndim() == 1, "expected a one-dimensional array");
  const auto with = [&](Column::Type type) {
    return Column{static_cast<const char*>(array->data()), static_cast<std::size_t>(array->size()),
                  array->strides(0), type};
  };
  if (py::isinstance<py::array_t<double>>(*array)) return with(Column::Type::float64);
  if (py::isinstance<py::array_t<float>>(*array)) return with(Column::Type::float32);
  if (py::isinstance<py::array_t<std::int64_t>>(*array)) return with(Column::Type::int64);
  if (py::isinstance<py::array_t<std::int32_t>>(*array)) return with(Column::Type::int32);
  throw py::type_error("expected float64, float32, int64 or int32 values");
}

bool signal_raised() {
  const py::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

}  // namespace evidens::bindings
