#include "bindings/common.hpp"
#include "models/coalescent.hpp"
#include "models/innovations.hpp"

namespace evidens::bindings::models_module {
namespace {

py::tuple accept_proposals(const Doubles& thetas, std::size_t sample_size, double sites,
                           std::uint64_t seed) {
  require(sample_size >= 2, "sample_size must be at least 2");
  const auto accepted =
      without_gil([&] { return models::accept_proposals(view(thetas), sample_size, sites, seed); });
  return py::make_tuple(to_array(accepted.thetas), to_array(accepted.half_lengths));
}

py::tuple accept_from_prior(bool exponential, double start, double scale, std::size_t count,
                            std::size_t sample_size, double sites, std::uint64_t seed) {
  require(sample_size >= 2, "sample_size must be at least 2");
  const auto accepted = without_gil([&] {
    return models::accept_from_prior({exponential, start, scale}, count, sample_size, sites, seed);
  });
  return py::make_tuple(to_array(accepted.thetas), to_array(accepted.half_lengths));
}

Doubles epoch_times(const Doubles& half_lengths, py::ssize_t sample_size, std::uint64_t seed) {
  require(sample_size >= 2, "sample_size must be at least 2");
  Doubles times({half_lengths.size(), sample_size - 1});
  const auto out = mutable_view(times);
  without_gil([&] {
    models::draw_epoch_times(view(half_lengths), static_cast<std::size_t>(sample_size), seed, out);
  });
  return times;
}

py::tuple innovations(const Doubles& rows) {
  require(rows.ndim() == 2 && rows.shape(1) >= 1, "rows must be a matrix");
  Doubles stds(rows.shape(0)), errors(rows.shape(0));
  const auto stds_out = mutable_view(stds), errors_out = mutable_view(errors);
  without_gil([&] { models::innovations(view(rows), stds_out, errors_out); });
  return py::make_tuple(stds, errors);
}

const Submodule submodule("models", [](py::module_& module) {
  module.def("accept_proposals", accept_proposals, "thetas"_a, "sample_size"_a, "sites"_a,
             "seed"_a);
  module.def("accept_from_prior", accept_from_prior, "exponential"_a, "start"_a, "scale"_a,
             "count"_a, "sample_size"_a, "sites"_a, "seed"_a);
  module.def("epoch_times", epoch_times, "half_lengths"_a, "sample_size"_a, "seed"_a);
  module.def("innovations", innovations, "rows"_a);
});

}  // namespace
}  // namespace evidens::bindings::models_module
