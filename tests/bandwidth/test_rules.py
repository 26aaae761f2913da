"""The selectors against other programs, their definitions, and the laws that they all obey."""

import json
import pickle

import numpy as np
import pytest

import evidens as ev
from evidens.kde.bandwidth import METHODS, select
from evidens.kde.kernels import KERNEL_NAMES
from evidens.kde.options import prepare

ROUNDING_STEPS = {"pima.npreg": 1, "diamonds.carat": 0.01}


def selection(data, method="auto", minimum=0.0, **options):
    return select(*prepare(data, bandwidth=method, **options), minimum=minimum)


def test_rules_of_thumb_and_sheather_jones_match_r(outside_values, read_table, backend):
    tables = {}
    for name, entry in outside_values["kde_1d"].items():
        if backend == "reference" and name.startswith("diamonds"):
            continue
        if entry["file"] not in tables:
            tables[entry["file"]] = read_table(entry["file"])
        x = tables[entry["file"]][entry["column"]]
        assert ev.select_bandwidth(x, "silverman") == pytest.approx(entry["nrd0"], rel=1e-12)
        assert ev.select_bandwidth(x, "scott") == pytest.approx(entry["nrd"], rel=1e-12)
        expected = max(entry["sj"], ROUNDING_STEPS.get(name, 0))
        assert ev.select_bandwidth(x, "sj") == pytest.approx(expected, rel=1e-3), name


@pytest.mark.parametrize("size", [2, 5, 64, 1025, 70_001])
def test_silverman_is_exact_at_any_size_and_in_any_order(size, isa, rng):
    heavy = rng.standard_t(2, size)
    tied = np.r_[0, 1, rng.integers(0, 9, size - 2)]
    for x in (heavy, np.sort(heavy), rng.random(size), tied, np.r_[np.zeros(9 * size), heavy]):
        spread = np.subtract(*np.quantile(x, [0.75, 0.25])) / 1.34
        expected = 0.9 * min(x.std(ddof=1), spread or np.inf) * len(x) ** -0.2
        assert ev.select_bandwidth(x, "silverman") == pytest.approx(expected, rel=1e-10)


def cases():
    rng = np.random.default_rng(5)
    z, u = rng.standard_normal(70), rng.random(70)
    return {
        "plain": (z, {}),
        "weights": (z, {"weights": u**3}),
        "rounded": (np.round(4 * rng.standard_normal(900)), {}),
        "repeats": (np.repeat(z, rng.integers(1, 6, 70)), {}),
        "zeros": (np.r_[np.zeros(200), np.exp(z)], {}),
        "slope at a bound": (-np.log(u), {"bounds": (0, None)}),
        "reflected": (u[:35] ** 0.3, {"bounds": (0, 1), "boundary": "reflect"}),
        "periodic": (z[:35] % 6, {"bounds": (0, 6), "boundary": "periodic"}),
        "stated size": (z, {"effective_size": 12}),
        "chain": (np.convolve(z[:45], np.ones(4)), {"effective_size": "autocorrelation"}),
        "compact": (z, {"kernel": "biweight"}),
        "signed": (z, {"kernel": ev.kernel("gaussian", 4)}),
    }


@pytest.mark.parametrize("case", cases())
@pytest.mark.parametrize("method", METHODS)
def test_compiled_selectors_follow_their_definitions(method, case):
    data, options = cases()[case]
    with ev.config(backend="reference"):
        expected = selection(data, method, **options)
    found = selection(data, method, **options)
    assert found.bandwidth == pytest.approx(expected.bandwidth, rel=0.015)
    assert found.rule == expected.rule


@pytest.mark.parametrize("method", ["auto", "silverman", "sj"])
def test_they_do_on_whole_dyadic_and_tied_numbers(method):
    rng = np.random.default_rng(8)
    for size in (12, 40, 1500):
        whole = rng.integers(-3, 6, size)
        for x in (whole, 2.0**whole, rng.poisson(0.4, size) / 4, rng.choice(rng.random(30), size)):
            with ev.config(backend="reference"):
                expected = ev.select_bandwidth(x, method)
            assert ev.select_bandwidth(x, method) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("method", ["auto", "sj", "isj", "lscv"])
def test_binning_a_large_sample_follows_the_definitions_too(method):
    x = np.repeat(ev.theory.marron_wand(8).sample(4500, 3), 4)
    with ev.config(backend="reference"):
        expected = ev.select_bandwidth(x, method)
    assert ev.select_bandwidth(x, method) == pytest.approx(
        expected, rel=0.06 if method == "lscv" else 0.03
    )


@pytest.mark.parametrize("method", METHODS)
def test_instruction_sets_and_thread_counts_agree(method, isa):
    x = ev.theory.marron_wand(10).sample(60_000, 1)
    expected = {"silverman": 0.0865, "scott": 0.102, "likelihood": 0.025}.get(method, 0.021)
    with ev.config(threads=1):
        alone = ev.select_bandwidth(x, method)
    assert alone == pytest.approx(expected, rel=0.15)
    with ev.config(threads=3):
        assert ev.select_bandwidth(x, method) == pytest.approx(alone, rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [300, 55_000])
def test_bandwidths_follow_units_origin_and_direction(method, size, rng):
    x, weights = rng.gamma(2, size=size), rng.random(size)
    h = ev.select_bandwidth(x, method, weights=weights, bounds=(0, None))
    for a, b in [(-1, 0), (1e-6, 0), (-3.7, 41), (1e300, 0), (1e-300, 0), (1, 1e9)]:
        bounds = (b, None) if a > 0 else (None, b)
        moved = ev.select_bandwidth(a * x + b, method, weights=weights, bounds=bounds)
        assert moved / abs(a) == pytest.approx(h, rel=1e-3 if b == 1e9 else 1e-8), (a, b)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [300, 55_000])
def test_the_order_of_the_rows_does_not_matter(method, size, rng):
    x = rng.standard_normal(size)
    assert ev.select_bandwidth(np.sort(x), method) == pytest.approx(
        ev.select_bandwidth(x, method), rel=1e-9 if size < 1000 else 1e-3
    )


@pytest.mark.parametrize("size", [1500, 20_000])
def test_nor_does_it_near_an_infinite_peak(size, rng):
    z = rng.standard_normal(size)
    for x in (z * z, np.exp(3 * z)):
        found = [ev.select_bandwidth(rng.permutation(x)) for _ in range(8)]
        assert max(found) < 1.02 * min(found)


@pytest.mark.parametrize("method", ["auto", "silverman", "scott", "sj", "isj"])
def test_kernels_get_equivalent_bandwidths(method, rng):
    x = rng.standard_normal(400)
    h = ev.select_bandwidth(x, method)
    for name in KERNEL_NAMES:
        expected = ev.kernel("gaussian").equivalent_bandwidth(h, name)
        assert ev.select_bandwidth(x, method, kernel=name) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "scott", "sj", "isj", "lscv"])
@pytest.mark.parametrize(
    "kernel", [ev.kernel("gaussian", 4), ev.kernel("epanechnikov", 6)], ids=repr
)
def test_signed_kernels_get_near_their_own_optimum(method, kernel):
    normal = ev.theory.marron_wand(1)
    found = [
        ev.select_bandwidth(normal.sample(2000, seed), method, kernel=kernel) for seed in range(7)
    ]
    assert np.median(found) == pytest.approx(normal.optimal_bandwidth(2000, kernel), rel=0.25)


@pytest.mark.parametrize("method", METHODS)
def test_a_stated_size_scales_the_bandwidth(method, rng):
    x = rng.standard_normal(20_000)
    assert ev.select_bandwidth(x, method, effective_size=625) == pytest.approx(625**-0.2, rel=0.25)
    assert ev.select_bandwidth(x, method, effective_size=1e5) < ev.select_bandwidth(x, method)


@pytest.mark.parametrize("method", METHODS)
def test_counts_with_their_total_act_as_repeated_rows(method, rng):
    x = rng.standard_normal(30_000).round(2)
    values, counts = np.unique(x, return_counts=True)
    counted = ev.select_bandwidth(values, method, weights=counts, effective_size=len(x))
    assert counted == pytest.approx(ev.select_bandwidth(x, method), rel=0.02)


def test_a_selection_shows_its_rule_and_curve(backend, rng):
    x = rng.standard_normal(80)
    found = ev.KDE(x, bandwidth="lscv").selection
    assert (found.method, found.rule) == ("lscv", "lscv")
    near = abs(np.log(found.bandwidths / found.bandwidth)) < 1
    np.testing.assert_allclose(found.scores[near], ev.cv_score(x, found.bandwidths[near]), 1e-3)
    assert repr(selection(np.round(x / 2))) == "Selection(bandwidth 0.6, auto by rounding)"
    floored = selection(x, minimum=3.0)
    assert (floored.bandwidth, floored.rule) == (3.0, "minimum")


def test_a_selection_survives_pickling_and_saving(rng):
    found = selection(rng.standard_normal(80))
    state = {
        name: value if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for name, value in found._state().items()
    }
    for copy in (pickle.loads(pickle.dumps(found)), ev.Selection._from_state(state)):
        assert (copy.bandwidth, copy.rule) == (found.bandwidth, found.rule)
        np.testing.assert_array_equal(copy.scores, found.scores)


def test_an_unknown_method_lists_the_known_ones():
    with pytest.raises(ValueError, match="'silverman', 'scott', 'sj'"):
        ev.select_bandwidth([1, 2, 4], "ucv")
