#include <algorithm>

#include "bindings/common.hpp"
#include "evidence/log_spline.hpp"

namespace evidens::bindings::evidence_module {
namespace {

using namespace evidence;

const Submodule submodule("evidence", [](py::module_& module) {
  module.def("cell_sums", [](py::array values, std::optional<py::array> weights, Doubles edges) {
    const Column x = column(values), w = column(weights);
    require(edges.size() > 1 && (!w || w.size == x.size), "expected cells, and a weight a value");
    return to_array(without_gil([&] { return cell_sums(x, w, view(edges)); })).reshape({-1, 2});
  });
  module.def("spline_basis", [](Doubles knots, Doubles points) {
    require(knots.size() >= 8, "a cubic spline needs eight knots");
    Doubles basis({points.size(), knots.size() - 4});
    spline_basis(view(knots), view(points), mutable_view(basis));
    return basis;
  });
  module.def("fit_log_spline", [](Doubles edges, std::vector<std::size_t> breaks, Doubles counts,
                                  Doubles offsets, Doubles start) {
    const py::ssize_t cells = counts.size();
    require(edges.size() == cells + 1 && offsets.size() == cells && start.size() == cells &&
                breaks.size() > 1 && breaks.back() == view(counts).size() &&
                std::ranges::is_sorted(breaks),
            "the cells and breaks do not fit together");
    const auto fit = fit_log_spline(view(edges), breaks, view(counts), view(offsets), view(start));
    return py::make_tuple(to_array(fit.coefficients), to_array(fit.predictor), fit.misfits,
                          fit.deviance);
  });
});

}  // namespace
}  // namespace evidens::bindings::evidence_module
