#include "bindings/bandwidth_arguments.hpp"

namespace evidens::bindings::bandwidth_module {
namespace {

py::tuple select(const py::array& values, const std::optional<py::array>& weights, double low,
                 double high, double total_weight, double kish_size, double effective_size,
                 bool correlated, const PackedSettings& packed) {
  const Column data = column(values);
  require(data.size > 0 && std::isfinite(low) && std::isfinite(high), "malformed sample");
  const bandwidth::Settings settings = settings_view(packed);
  const bool summarised = settings.minimum > 0 || kish_size > 1.001 * data.size;
  const bandwidth::Sample sample{data,
                                 weights_for(data, weights),
                                 low,
                                 high,
                                 total_weight,
                                 kish_size,
                                 effective_size,
                                 correlated,
                                 summarised};
  const auto found = without_gil([&] { return bandwidth::select(sample, settings); });
  return py::make_tuple(static_cast<int>(found.failure), found.bandwidth,
                        static_cast<int>(found.rule), to_array(found.curve.bandwidths),
                        to_array(found.curve.scores));
}

const Submodule submodule("bandwidth", [](py::module_& module) { module.def("select", select); });

}  // namespace
}  // namespace evidens::bindings::bandwidth_module
