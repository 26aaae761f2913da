#include <utility>

#include "bindings/common.hpp"
#include "support/isa.hpp"
#include "support/threads.hpp"

namespace evidens::bindings {
namespace {

auto& submodules() {
  static std::vector<std::pair<const char*, void (*)(py::module_&)>> all;
  return all;
}

}  // namespace

Submodule::Submodule(const char* name, void (*define)(py::module_&)) {
  submodules().emplace_back(name, define);
}

PYBIND11_MODULE(_core, core) {
  core.def("supported_isas", supported_isas);
  core.def("active_isa", [] { return supported_isas()[static_cast<int>(active_isa())]; });
  core.def("use_isa", use_isa, "name"_a);
  core.def("max_threads", max_threads);
  core.def("set_threads", set_threads, "count"_a);
  core.def("set_cpu_quota", set_cpu_quota, "cpus"_a);
  core.def("has_openmp", has_openmp);
  for (const auto& [name, define] : submodules()) {
    py::module_ submodule = core.def_submodule(name);
    define(submodule);
  }
}

}  // namespace evidens::bindings
