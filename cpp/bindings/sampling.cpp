#include <algorithm>

#include "bindings/common.hpp"
#include "sampling/pcn.hpp"
#include "sampling/rhat.hpp"
#include "support/random.hpp"

namespace evidens::bindings::sampling_module {
namespace {

using namespace sampling;

/// An array to write to, which must not be converted on the way in.
using Output = py::array_t<double, 0>;

std::size_t extent(const py::array& array, int axis) { return array.shape(axis); }

std::size_t count_rows(const Doubles& array, std::size_t width) {
  require(array.ndim() == 2 && extent(array, 1) == width, "expected one point in each row");
  return extent(array, 0);
}

/// Calls a Python function on a fresh (count, width) array. The caller holds the GIL.
Doubles call_on_rows(const py::object& function, const Rows& in, std::size_t width,
                     std::size_t outputs) {
  Doubles points({in.count, width});
  for (std::size_t row = 0; row < in.count; ++row) {
    std::copy_n(in[row], width, points.mutable_data() + row * width);
  }
  Doubles results(function(points));
  require(view(results).size() == in.count * outputs, "a callback returned the wrong shape");
  return results;
}

struct PythonMap : Map {
  PythonMap(py::object function, std::size_t inputs, std::size_t outputs)
      : Map(inputs, outputs, 1e4 + 10.0 * outputs), function(std::move(function)) {}

  void apply(const Rows& in, const Rows& out) const override {
    const py::gil_scoped_acquire acquire;
    const Doubles results = call_on_rows(function, in, inputs, outputs);
    for (std::size_t row = 0; row < in.count; ++row) {
      std::copy_n(results.data() + row * outputs, outputs, out[row]);
    }
  }

  py::object function;
};

struct PythonLikelihood : Likelihood {
  PythonLikelihood(py::object function, std::size_t inputs, std::size_t batch)
      : Likelihood(inputs, 1e4, batch), function(std::move(function)) {}

  void evaluate(const Rows& in, double* values) const override {
    const py::gil_scoped_acquire acquire;
    std::copy_n(call_on_rows(function, in, inputs, 1).data(), in.count, values);
  }

  py::object function;
};

MapPointer make_table_map(const std::vector<std::tuple<Doubles, Doubles, double, double>>& parts,
                          std::vector<std::size_t> which, py::object exact) {
  std::vector<Table> tables;
  for (const auto& [edges, terms, low, high] : parts) {
    require(edges.size() > 1 && count_rows(terms, Table::kTerms) + 1 == view(edges).size(),
            "expected one polynomial for each cell");
    tables.push_back({{edges.data(), edges.data() + edges.size()},
                      {terms.data(), terms.data() + terms.size()},
                      low,
                      high});
  }
  require(!which.empty() && std::ranges::max(which) < tables.size(), "no such table");
  return table_map(std::move(tables), std::move(which), [exact](std::size_t table, double x) {
    const py::gil_scoped_acquire acquire;
    return exact(table, x).cast<double>();
  });
}

void define_maps(py::module_& module) {
  py::class_<Map, MapPointer>(module, "Map").def("__call__", [](const Map& map, Doubles in) {
    Doubles out({count_rows(in, map.inputs), map.outputs});
    without_gil([&, to = mutable_view(out)] { apply_to_array(map, view(in), to); });
    return out;
  });
  module.def("diagonal_map", [](Doubles shift, Doubles scale) {
    require(shift.size() > 0 && shift.size() == scale.size(), "expected a scale for each shift");
    return diagonal_map(view(shift), view(scale));
  });
  module.def("dense_map", [](Doubles shift, Doubles matrix) {
    require(matrix.size() > 0 && matrix.ndim() == 2 && matrix.shape(0) == shift.size(),
            "expected a row for each shift");
    return without_gil([&] { return dense_map(view(shift), view(matrix)); });
  });
  module.def("low_rank_map", [](MapPointer inner, MapPointer outer) {
    require(inner && outer && inner->outputs == outer->inputs && inner->inputs == outer->outputs,
            "the maps do not fit together");
    return low_rank_map(inner, outer);
  });
  module.def("composed_map", [](MapPointer first, MapPointer second) {
    require(first && second && first->outputs == second->inputs, "the maps do not fit together");
    return composed_map(first, second);
  });
  module.def("table_map", make_table_map);
  module.def("python_map", [](py::object function, std::size_t inputs, std::size_t outputs) {
    require(inputs > 0 && outputs > 0, "a map needs inputs and outputs");
    return MapPointer(std::make_shared<PythonMap>(function, inputs, outputs));
  });
}

LikelihoodPointer make_regression(const std::string& name, std::size_t size,
                                  std::optional<Doubles> counts, double factor, double constant) {
  const std::vector<std::string> names{"square", "log1p_square", "log_logistic", "log_normal_cdf",
                                       "count_minus_rate"};
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "no such term");
  const auto term = static_cast<Term>(found - names.begin());
  const Values values = counts ? view(*counts) : Values{};
  require(term != Term::count_minus_rate || values.size() == size, "expected a count for each row");
  return regression_likelihood(term, size, values, factor, constant);
}

Model make_model(MapPointer prior, MapPointer design, bool folded, LikelihoodPointer likelihood,
                 py::object refuse) {
  require(prior && likelihood && (design || !folded), "the model is incomplete");
  require(!design || design->inputs == (folded ? prior->inputs : prior->outputs),
          "the design does not fit the prior");
  require(likelihood->inputs == (design ? design : prior)->outputs, "the likelihood does not fit");
  return {prior, design, folded, likelihood, [refuse](Values point, double value) {
            const py::gil_scoped_acquire acquire;
            refuse(Doubles(static_cast<py::ssize_t>(point.size()), point.data()), value);
          }};
}

void define_models(py::module_& module) {
  py::class_<Likelihood, LikelihoodPointer>(module, "Likelihood");
  module.def("regression_likelihood", make_regression);
  module.def("pointer_likelihood",
             [](std::uintptr_t address, std::size_t size, std::uintptr_t data) {
               require(address != 0, "the function pointer is null");
               return pointer_likelihood(reinterpret_cast<LogLikelihoodFunction>(address), size,
                                         reinterpret_cast<void*>(data));
             });
  module.def("python_likelihood", [](py::object function, std::size_t size, std::size_t batch) {
    require(batch > 0, "the batch is empty");
    return LikelihoodPointer(std::make_shared<PythonLikelihood>(function, size, batch));
  });
  py::class_<Model>(module, "Model")
      .def(py::init(&make_model))
      .def("__call__", [](const Model& model, Doubles white) {
        Doubles values(static_cast<py::ssize_t>(count_rows(white, model.prior->inputs)));
        without_gil([&, to = mutable_view(values)] { model.evaluate_array(view(white), to); });
        return values;
      });
}

using MapPairs = std::vector<std::pair<MapPointer, MapPointer>>;

Mixture make_mixture(const MapPairs& shapes,
                     const std::vector<std::tuple<std::size_t, double, double, double>>& parts,
                     const MapPairs& blocks) {
  Mixture mixture;
  for (const auto& [forward, inverse] : shapes) {
    require(forward && inverse, "a shape needs both maps");
    mixture.shapes.push_back({forward, inverse});
  }
  require(!parts.empty(), "a mixture needs a component");
  for (const auto& [frame, scale, weight, log_height] : parts) {
    require(frame < mixture.frames(), "no such frame");
    mixture.components.push_back({frame, scale, weight, log_height});
  }
  for (const auto& [to_white, to_predictors] : blocks) {
    require(to_white && to_predictors && shapes.size() == 1, "blocks need two maps and one shape");
    mixture.blocks.push_back({to_white, to_predictors});
  }
  return mixture;
}

void require_fit(const Model& model, const Mixture& mixture) {
  const std::size_t dim = model.prior->inputs;
  for (const auto& shape : mixture.shapes) {
    for (const auto& map : {shape.forward, shape.inverse}) {
      require(map->inputs == dim && map->outputs == dim, "the proposal does not fit the model");
    }
  }
  std::size_t end = 0;
  for (const auto& [to_white, to_predictors] : mixture.blocks) {
    require(end % kLine == 0 && to_white->inputs == to_predictors->inputs &&
                to_white->outputs == dim && to_predictors->outputs == model.predictors(),
            "the proposal's blocks do not fit the likelihood");
    end += to_white->inputs;
  }
  require(end == 0 || end == dim, "the proposal's blocks do not cover the coordinates");
}

/// The numbers between chains in an array whose other axes are contiguous.
std::size_t chain_stride(const Output& array, const std::vector<std::size_t>& shape) {
  require(std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim(),
                     [](std::size_t a, std::size_t b) { return a == b; }),
          "an output has the wrong shape");
  py::ssize_t packed = sizeof(double);
  for (auto axis = array.ndim() - 1; axis > 0; packed *= array.shape(axis--)) {
    require(array.shape(axis) < 2 || array.strides(axis) == packed, "an output is not contiguous");
  }
  require(shape[0] < 2 || array.strides(0) >= packed, "an output's chains overlap");
  return array.strides(0) / sizeof(double);
}

using TraceArguments = std::tuple<Output, Output, std::size_t, bool, std::vector<std::size_t>>;

Trace make_trace(TraceArguments& arguments, const Map& prior, std::size_t chains,
                 std::size_t steps) {
  auto& [draws, log_likelihood, thin, white, keep] = arguments;
  const std::size_t all = white ? prior.inputs : prior.outputs;
  require(thin > 0 && (keep.empty() || std::ranges::max(keep) < all), "bad thin or keep");
  return {thin,
          white,
          keep,
          draws.mutable_data(),
          chain_stride(draws, {chains, steps / thin, keep.empty() ? all : keep.size()}),
          log_likelihood.mutable_data(),
          chain_stride(log_likelihood, {chains, steps / thin})};
}

void advance_walkers(const Model& model, const Mixture& mixture, std::array<double, 4> move,
                     Doubles frames, Doubles log_likelihood, Array<std::int64_t> accepted,
                     Array<std::uint64_t> keys, std::uint64_t step, std::size_t steps,
                     std::optional<TraceArguments> outputs) {
  const std::size_t count = view(keys).size(), dim = model.prior->inputs;
  require(view(frames).size() == count * mixture.frames() * dim &&
              view(log_likelihood).size() == count && view(accepted).size() == count,
          "the walkers' arrays do not fit together");
  require_fit(model, mixture);
  const Trace trace = outputs ? make_trace(*outputs, *model.prior, count, steps) : Trace{};
  const Walkers walkers{count,
                        frames.mutable_data(),
                        log_likelihood.mutable_data(),
                        accepted.mutable_data(),
                        keys.data(),
                        step};
  without_gil([&] {
    advance(model, mixture, {move[0], move[1], move[2], move[3]}, walkers, steps, trace);
  });
}

Doubles find_rhat(Doubles draws, std::size_t pieces, std::size_t every) {
  require(draws.ndim() == 3 && draws.size() > 0, "expected (chain, draw, column)");
  require(pieces > 0 && every > 0 && every <= extent(draws, 1) / pieces, "a stretch is empty");
  const std::size_t chains = extent(draws, 0);
  Doubles rhat(draws.shape(2));
  without_gil([&, to = mutable_view(rhat)] { split_rhat(view(draws), chains, pieces, every, to); });
  return rhat;
}

Doubles draw_normals(std::uint64_t key, std::size_t count) {
  Doubles normals(static_cast<py::ssize_t>(count));
  without_gil([&, to = normals.mutable_data()] { fill_normals(key, to, count); });
  return normals;
}

const Submodule submodule("sampling", [](py::module_& module) {
  define_maps(module);
  define_models(module);
  py::class_<Mixture>(module, "Mixture").def(py::init(&make_mixture));
  module.def("advance", advance_walkers);
  module.def("normals", draw_normals);
  module.def("split_rhat", find_rhat);
});

}  // namespace
}  // namespace evidens::bindings::sampling_module
