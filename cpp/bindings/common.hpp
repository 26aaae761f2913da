#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
#include <vector>

#include "support/column.hpp"
#include "support/interrupt.hpp"

namespace evidens::bindings {

namespace py = pybind11;
using namespace py::literals;

/// A C-contiguous array; pybind11 converts anything else on the way in.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Array<double>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::span<T> mutable_view(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

/// Guards memory against a caller that skipped the Python layer's checks.
inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

/// A view of a one-dimensional float64, float32, int64 or int32 array; None gives an absent one.
Column column(const std::optional<py::array>& array);

/// Runs Python's signal handlers; true if one raised.
bool signal_raised();

/// Runs `work` with the GIL released. Ctrl-C ends it at its next checkpoint.
template <class Work>
auto without_gil(Work&& work) {
  try {
    const py::gil_scoped_release release;
    Interrupt interrupt(signal_raised);
    const InterruptScope scope(&interrupt);
    return work();
  } catch (...) {
    if (PyErr_Occurred()) throw py::error_already_set();
    throw;
  }
}

/// A static instance in a bindings file adds the submodule `_core.<name>`.
struct Submodule {
  Submodule(const char* name, void (*define)(py::module_&));
};

}  // namespace evidens::bindings
