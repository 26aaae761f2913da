#include <algorithm>

#include "bindings/common.hpp"
#include "models/coalescent.hpp"
#include "models/conjugate.hpp"
#include "models/kernels.hpp"
#include "models/site_likelihood.hpp"

namespace evidens::bindings::models_module {
namespace {

py::tuple site_likelihoods(const Doubles& thetas, const Doubles& sites, std::size_t sample_size) {
  require(thetas.size() == sites.size(), "one count of sites for each theta");
  Doubles logs(thetas.size()), lengths(thetas.size());
  without_gil([&, to = logs.mutable_data(), beside = lengths.mutable_data()] {
    models::site_likelihoods(view(thetas), view(sites), sample_size, to, beside);
  });
  return py::make_tuple(logs, lengths);
}

py::tuple joined(const std::vector<models::Accepted>& parts) {
  py::ssize_t count = 0;
  for (const models::Accepted& part : parts) count += std::ssize(part.thetas);
  Doubles thetas(count), half_lengths(count);
  double *theta = thetas.mutable_data(), *half_length = half_lengths.mutable_data();
  for (const models::Accepted& part : parts) {
    theta = std::ranges::copy(part.thetas, theta).out;
    half_length = std::ranges::copy(part.half_lengths, half_length).out;
  }
  return py::make_tuple(thetas, half_lengths);
}

py::tuple accept_proposals(const Doubles& thetas, std::size_t sample_size, double sites,
                           std::uint64_t seed) {
  require(sample_size >= 2, "sample_size must be at least 2");
  const auto accepted =
      without_gil([&] { return models::accept_proposals(view(thetas), sample_size, sites, seed); });
  return joined(accepted);
}

py::tuple accept_from_prior(bool exponential, double start, double scale, std::size_t count,
                            std::size_t sample_size, double sites, std::uint64_t seed) {
  require(sample_size >= 2, "sample_size must be at least 2");
  const auto accepted = without_gil([&] {
    return models::accept_from_prior({exponential, start, scale}, count, sample_size, sites, seed);
  });
  return joined(accepted);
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

py::object triangle(const py::array_t<double>& design, const std::optional<py::array>& response,
                    const Doubles& prior) {
  require(design.ndim() == 2, "design must be a matrix");
  std::vector<Column> columns;
  for (py::ssize_t j = 0; j < design.shape(1); ++j) {
    columns.push_back({reinterpret_cast<const char*>(design.data()) + j * design.strides(1),
                       static_cast<std::size_t>(design.shape(0)), design.strides(0)});
  }
  if (response) columns.push_back(column(response));
  const std::size_t width = columns.size();
  require(
      width > 0 && columns[0].size == columns.back().size && view(prior).size() == width * width,
      "the response or the prior does not fit the design");
  const auto factor = without_gil(
      [&] { return models::triangulate(columns, {prior.data(), width, std::ssize(columns)}); });
  return factor.empty() ? py::object(py::none()) : Doubles({width, width}, factor.data());
}

using ByColumns = py::array_t<double, py::array::f_style>;

ByColumns divided(const ByColumns& rows, const py::array_t<double>& factor) {
  require(rows.ndim() > 0 && factor.ndim() == 2 && factor.shape(0) == factor.shape(1) &&
              rows.shape(rows.ndim() - 1) == factor.shape(0) && factor.size() > 0,
          "expected a square factor that fits the rows");
  ByColumns result(std::vector(rows.shape(), rows.shape() + rows.ndim()), rows.data());
  const std::size_t width = factor.shape(0), height = rows.size() / width;
  EVIDENS_DISPATCH(models::divide_rows)(
      result.mutable_data(), height, height,
      {factor.data(), width, factor.strides(0) / 8, factor.strides(1) / 8});
  return result;
}

std::pair<double, double> mean_and_squares(const py::array& array, double unit) {
  const Column values = column(array);
  return without_gil([&] { return models::mean_and_squares(values, unit); });
}

/// One number of trials serves every batch.
models::Batches batches(const py::array& hits, const py::array& trials, bool ordered) {
  models::Batches both{column(hits), column(trials), ordered};
  if (both.trials.size == 1) {
    both.trials.stride = 0;
    both.trials.size = both.hits.size;
  }
  require(both.trials.size == both.hits.size, "one number of trials for each batch");
  return both;
}

std::pair<double, double> total_outcomes(const py::array& hits, const py::array& trials) {
  const models::Batches data = batches(hits, trials, false);
  const models::Outcomes total = without_gil([&] { return models::total_outcomes(data); });
  return {total.hits, total.misses};
}

double beta_binomial_evidence(const py::array& hits, const py::array& trials, bool ordered,
                              double total_hits, double total_misses, double a, double b) {
  const models::Batches data = batches(hits, trials, ordered);
  return without_gil(
      [&] { return models::beta_binomial_evidence(data, {total_hits, total_misses}, {a, b}); });
}

Doubles beta_binomial_scores(const py::array& hits, const py::array& trials, bool ordered, double a,
                             double b) {
  const models::Batches data = batches(hits, trials, ordered);
  Doubles scores(hits.size());
  without_gil(
      [&, out = scores.mutable_data()] { models::beta_binomial_scores(data, {a, b}, out); });
  return scores;
}

template <auto fill, class... Parameters>
Doubles scores_of(const py::array& array, Parameters... parameters) {
  const Column values = column(array);
  Doubles scores(array.size());
  without_gil([&, out = scores.mutable_data()] { fill(values, parameters..., out); });
  return scores;
}

const Submodule submodule("models", [](py::module_& module) {
  module.def("accept_proposals", accept_proposals);
  module.def("accept_from_prior", accept_from_prior);
  module.def("epoch_times", epoch_times);
  module.def("innovations", innovations);
  module.def("site_likelihoods", site_likelihoods);
  module.def("triangle", triangle);
  module.def("divided", divided);
  module.def("mean_and_squares", mean_and_squares);
  module.def("total_outcomes", total_outcomes);
  module.def("beta_binomial_evidence", beta_binomial_evidence);
  module.def("beta_binomial_scores", beta_binomial_scores);
  module.def("normal_mean_scores", scores_of<models::normal_mean_scores, double, double, double>);
  module.def("uniform_pareto_scores", scores_of<models::uniform_pareto_scores, double, double>);
});

}  // namespace
}  // namespace evidens::bindings::models_module
