"""Each plot draws the library's own numbers, on the axes it is given."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import evidens as ev
from evidens import plot

pytestmark = pytest.mark.usefixtures("pyplot")

LIKE = ev.likelihoods.LinearGaussian(np.eye(3), [1, 2, 3], 0.5)
PRIOR = ev.GaussianPrior(np.zeros(3), std=1)


@pytest.fixture(scope="module")
def chains():
    return ev.sample_pcn(LIKE, PRIOR, draws=500, chains=4, keep=[0, 2], rng=1)


def test_a_fit_shows_its_curve_band_and_rug(rng, pyplot):
    data, ax = rng.normal(size=200), pyplot.subplots()[1]
    kde = ev.KDE(data)
    assert kde.plot(ax, band=0.5, c="red") is ax
    band, (shading, rug) = kde.band(level=0.5), ax.collections
    assert_array_equal(ax.lines[0].get_xydata(), np.c_[band.points, band.values])
    assert shading.get_paths()[0].vertices[:, 1].max() == band.upper.max()
    assert_array_equal([tick[0, 0] for tick in rug.get_segments()], np.sort(data))
    assert ax.get_ylim()[0] == 0
    assert not kde.plot(band=False, rug=False).collections
    assert not band.plot(band=False).collections


@pytest.mark.parametrize("outlier", [1e4, 1e12])
def test_an_outlier_does_not_hide_the_bulk(rng, outlier):
    ax = ev.KDE(np.r_[rng.normal(size=500), outlier]).plot()
    assert 4 < np.ptp(ax.get_xlim()) < 12
    assert "% of the mass is out of view" in ax.texts[0].get_text()


def test_overlaid_densities_all_stay_in_view(rng):
    ax = ev.KDE(rng.normal(100, 1, 300)).plot()
    ev.KDE(np.r_[rng.normal(size=500), 1e4]).plot(ax)
    ev.KDE(rng.normal(-50, 1, 300)).plot(ax)
    assert -80 < ax.get_xlim()[0] < -52
    assert 102 < ax.get_xlim()[1] < 130


def test_contours_hold_their_mass(rng):
    kde = ev.KDE(rng.normal(size=(2000, 2)) @ [[1, 0], [2, 30]])
    ax = kde.plot(masses=[0.5], filled=False)
    inside = ax.collections[0].get_paths()[0].contains_points(kde.sample(10_000, rng))
    assert abs(inside.mean() - 0.5) < 4 * 0.005


def test_the_criterion_is_drawn_with_the_choice(rng):
    selection = ev.Selection(0.2, "lscv", "lscv", np.array([0.1, 0.2, 0.4]), np.array([3, 1, 2]))
    curve, choice = plot.cross_validation(selection).lines
    assert_array_equal(curve.get_ydata(), selection.scores)
    assert choice.get_xdata()[0] == 0.2


def test_groups_are_named_and_failures_skipped(rng):
    table = ev.density_by_group(np.r_[rng.normal(size=100), 1], ["a", "_b"] * 50 + ["c"])
    assert [text.get_text() for text in table.plot().get_legend().get_texts()] == ["_b", "a"]


def test_traces_follow_the_stored_parameters(chains):
    (ax,) = chains.plot(parameters=2)
    assert_array_equal([line.get_ydata() for line in ax.lines], chains.draws[..., 1])
    assert ax.get_ylabel() == "theta[2]"
    labelled = xr.Dataset({"a": (("chain", "draw"), chains.draws[..., 0])})
    assert_array_equal(plot.traces(labelled)[0].lines[3].get_ydata(), chains.draws[3, :, 0])


def test_a_corner_plot_uses_weights_and_bounds_and_overlays(rng):
    frame = pd.DataFrame({"a": rng.uniform(size=400), "b": rng.normal(size=400)})
    options = {"weights": frame.a, "bounds": [(0, 1), None], "boundary": "reflect"}
    axes = plot.corner(frame, parameters=["b", "a"], truths=[0, 0.5], label="first", **options)
    expected = ev.KDE(frame.a, weights=frame.a, bounds=(0, 1), boundary="reflect").grid()
    assert_array_equal(axes[1, 1].lines[0].get_ydata(), expected.values)
    assert (axes[1, 0].get_xlabel(), axes[1, 0].get_ylabel()) == ("b", "a")
    plot.corner(frame + 9, axes, parameters=[1, 0], label="second")
    assert axes[1, 0].get_xlim()[0] < -2 < 11 < axes[1, 0].get_xlim()[1]
    assert len(axes[0, 1].get_legend().get_texts()) == 2


def test_corner_plots_of_fits(chains):
    assert plot.corner(chains).shape == (2, 2)
    assert ev.estimate_evidence(LIKE, PRIOR, rng=1).plot(parameters=[0, 1]).shape == (2, 2)
    assert ev.KDE(PRIOR.sample(100, 1), bandwidth=0.5).plot().shape == (3, 3)


def test_prior_likelihood_and_posterior_peak_where_they_should(chains):
    prior, likelihood, posterior = plot.posterior(chains, parameter=0).lines
    assert_allclose(prior.get_ydata(), stats.norm.pdf(prior.get_xdata()))
    for line, peak in ((likelihood, 1.0), (posterior, 0.8)):
        assert abs(line.get_xdata()[np.nanargmax(line.get_ydata())] - peak) < 0.15


def test_a_network_puts_parents_above_children(rng):
    a, b, noise = rng.normal(size=(3, 500))
    table = {"c": a + b + noise, "a": a, "b": b, "alone": rng.normal(size=500)}
    found = ev.networks.search(table, rng=1)
    for graph in (found, found.cpdag(), ev.networks.edge_probabilities(table)):
        ax = graph.plot()
        height = {text.get_text(): text.get_position()[1] for text in ax.texts}
        assert height["a"] == height["b"] > height["c"]
        assert len(ax.patches) == 2
    assert len(plot.network({"a": ["b"], "b": ["c"], "c": ["a"]}).patches) == 3


def test_names_are_not_read_as_formulas(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["$a_$", r"\$ or $\bad{$"])
    for ax in (
        ev.KDE(frame.iloc[:, 1]).plot(),
        plot.corner(frame)[0, 0],
        plot.network({frame.columns[0]: [frame.columns[1]]}),
    ):
        ax.figure.canvas.draw()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: plot.density([1, 2]), "ev.KDE"),
        (lambda: ev.density([1, 2]).plot(rug=True), "plot a KDE"),
        (lambda: ev.KDE([1, 2]).plot("axes"), "ax must be"),
        (lambda: plot.contours(ev.KDE([1, 2])), "two dimensions"),
        (lambda: plot.cross_validation(ev.KDE([1, 2], bandwidth=1)), "no curve"),
        (lambda: plot.corner(np.eye(40, 9)), "parameters="),
        (lambda: plot.corner(np.eye(9, 2), parameters=[2]), "positions or names"),
        (lambda: plot.corner([[1, 0], [2, 0]]), r"x\[1\]: .*no spread"),
        (lambda: plot.posterior([1, 2]), "prior="),
    ],
)
def test_mistakes_name_the_way_out(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"evidens\[plot\]"):
        ev.KDE([1, 2]).plot()


def test_notebook_tables_hold_the_numbers_and_escape_names(chains, rng):
    assert f"<td>{chains.beta:.4g}</td>" in chains._repr_html_()
    summary = chains.summary()
    assert f"<td>theta[2]</td><td>{summary.mean[1]:.4g}</td>" in summary._repr_html_()
    assert "log_evidence" in ev.estimate_evidence(LIKE, PRIOR, rng=1)._repr_html_()
    network = ev.networks.search({"<b>": rng.normal(size=9), "y": rng.normal(size=9)})
    assert "<td>&lt;b&gt;</td>" in network._repr_html_()
