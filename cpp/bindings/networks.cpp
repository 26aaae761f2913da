#include <algorithm>
#include <functional>

#include "bindings/common.hpp"
#include "models/least_squares.hpp"
#include "networks/exact.hpp"
#include "networks/local_search.hpp"
#include "networks/sampler.hpp"

namespace evidens::bindings::networks_module {
namespace {

using namespace networks;

template <class T>
std::vector<T> copy(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

void require_graph(const Graph& graph, std::size_t nodes) {
  require(graph.size() == nodes, "expected one list of parents for each node");
  for (std::size_t node = 0; node < nodes; ++node) {
    const Parents& parents = graph[node];
    require(std::ranges::adjacent_find(parents, std::greater_equal()) == parents.end() &&
                (parents.empty() || parents.back() < nodes) && !contains(parents, node),
            "parents must be other nodes, in increasing order");
  }
}

/// A likelihood with its number of nodes.
struct Columns {
  std::shared_ptr<const Likelihood> likelihood;
  std::size_t nodes;
};

Doubles means_and_scatter(const std::vector<py::array>& arrays) {
  std::vector<Column> columns;
  for (const py::array& array : arrays) {
    columns.push_back(column(array));
    require(array.size() > 0 && array.size() == arrays[0].size(), "columns must have one length");
  }
  require(!columns.empty(), "expected a column");
  const auto found = without_gil([&] { return models::means_and_scatter(columns); });
  return Doubles({columns.size() + 1, columns.size()}, found.data());
}

Columns gaussian(const Doubles& matrix, double shift, const Doubles& constant,
                 const Doubles& exponent) {
  const py::ssize_t nodes = constant.size();
  require(nodes > 0 && exponent.size() == nodes && matrix.size() == nodes * nodes,
          "expected a square matrix, and terms for each number of parents");
  return {gaussian_likelihood({copy(matrix), shift, copy(constant), copy(exponent)}),
          static_cast<std::size_t>(nodes)};
}

Columns discrete(const std::vector<py::array>& arrays, const std::vector<std::size_t>& levels,
                 double imaginary_size) {
  require(!arrays.empty() && arrays.size() == levels.size(), "expected codes for each column");
  const py::ssize_t rows = arrays[0].size();
  std::vector<Codes> columns;
  for (const py::array& codes : arrays) {
    require(codes.dtype().kind() == 'i' && (codes.flags() & py::array::c_style) &&
                codes.size() == rows && rows > 0 && rows < INT32_MAX,
            "expected contiguous integer codes, as many in each column");
    columns.push_back({codes.data(), static_cast<std::size_t>(codes.itemsize())});
  }
  for (const std::size_t count : levels) require(count - 1 < 65536, "levels are out of range");
  DiscreteTerms terms{nullptr, levels, static_cast<std::size_t>(rows), imaginary_size};
  return {without_gil([&] { return discrete_likelihood(columns, std::move(terms)); }),
          levels.size()};
}

std::vector<double> score_families(const Columns& columns, const Graph& graph) {
  require_graph(graph, columns.nodes);
  return without_gil([&] { return family_scores(*columns.likelihood, graph); });
}

Model model(const Columns& columns, const Doubles& edge_prior, const Doubles& size_prior,
            const Graph& required) {
  require_graph(required, columns.nodes);
  Model model{columns.likelihood, copy(edge_prior), copy(size_prior), required};
  require(model.edge_prior.size() == columns.nodes * columns.nodes && size_prior.size() > 0 &&
              model.max_parents() < columns.nodes,
          "the prior does not fit the columns");
  return model;
}

template <auto exact>
auto run_exact(const Model& model) {
  require(model.nodes() <= kMaxExactNodes, "too many nodes");
  return without_gil([&] { return exact(model); });
}

Graph search_locally(const Model& model, std::size_t restarts, std::uint64_t seed) {
  return without_gil([&] { return local_search(model, restarts, seed); });
}

std::unique_ptr<Sampler> sampler(const Model& model, const std::vector<Graph>& starts) {
  require(!starts.empty(), "expected at least one chain");
  for (const Graph& graph : starts) require_graph(graph, model.nodes());
  return std::make_unique<Sampler>(model, starts);
}

Doubles run(Sampler& sampler, std::size_t steps, const Graph& nearby, const Doubles& affinity,
            std::uint64_t seed) {
  const Guide guide{nearby, copy(affinity)};
  require_graph(nearby, sampler.nodes());
  for (const Parents& nodes : nearby) require(nodes.size() <= kMaxNearby, "too many nearby");
  require(guide.affinity.size() == nearby.size() * nearby.size(), "expected a square matrix");
  return to_array(without_gil([&] { return sampler.run(steps, guide, seed); }));
}

const Submodule submodule("networks", [](py::module_& module) {
  py::class_<Columns>(module, "Columns");
  py::class_<Model>(module, "Model").def(py::init(&model));
  module.def("means_and_scatter", means_and_scatter);
  module.def("gaussian", gaussian);
  module.def("discrete", discrete);
  module.def("family_scores", score_families);
  module.def("exact_search", run_exact<exact_search>);
  module.def("exact_edge_probabilities", run_exact<exact_edge_probabilities>);
  module.def("local_search", search_locally);
  py::class_<Sampler>(module, "Sampler").def(py::init(&sampler)).def("run", run);
});

}  // namespace
}  // namespace evidens::bindings::networks_module
