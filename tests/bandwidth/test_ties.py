"""Ties as they come in real data, over many seeds."""

import numpy as np
import pytest

import evidens as ev


def heaped(x, share, spacing, digits, rng):
    return np.where(rng.random(len(x)) < share, spacing * np.round(x / spacing), x.round(digits))


#: Each turns 500 standard normal values into data, and gives that data with and without ties.
TIES = {
    "coarse rounding": lambda z, rng: (np.round(2 * z), 2 * z),
    "counts": lambda z, rng: (np.round(20 * np.exp(z)), 20 * np.exp(z)),
    "logarithms of counts": lambda z, rng: (np.log(np.round(20 * np.exp(z / 2))), z / 2),
    "two digits": lambda z, rng: (
        np.where((x := 10 * np.exp(z / 2)) < 10, x.round(1), x.round()),
        x,
    ),
    "ages heaped at fives": lambda z, rng: (heaped(15 * z, 0.4, 5, 0, rng), 15 * z),
    "mixed precision": lambda z, rng: (heaped(3 * z, 0.5, 1, 12, rng), 3 * z),
    "imputed ages": lambda z, rng: (np.r_[np.zeros(100), np.round(15 * z)], 15 * z),
    "float32": lambda z, rng: ((z + 1e6).astype("f4"), z),
    "rounded and repeated": lambda z, rng: (np.repeat(z.round(1), 5), z),
    "inches in centimetres": lambda z, rng: (heaped(9 * z, 0.5, 2.54, 0, rng).round(), 9 * z),
    "repeated unevenly": lambda z, rng: (np.repeat(z, rng.integers(10, 60, len(z))), z),
}


@pytest.mark.parametrize("kind", TIES)
def test_ties_seldom_move_the_default(kind, rng):
    pairs = [TIES[kind](rng.standard_normal(500), rng) for _ in range(100)]
    tied, free = np.log([[ev.select_bandwidth(x) for x in pair] for pair in pairs]).T
    # Ties can hide a chance dip, so a bandwidth may also stay near the typical one.
    off = np.minimum(abs(tied - free), abs(tied - np.median(free)))
    assert (off > np.log(1.5)).sum() <= 2
    assert abs(np.median(tied - free)) < 0.1


@pytest.mark.parametrize("kind", [*TIES][2:-1])
def test_the_reference_reads_ties_alike(kind, rng):
    x, _ = TIES[kind](rng.standard_normal(500), rng)
    with ev.config(backend="reference"):
        expected = ev.select_bandwidth(x)
    assert ev.select_bandwidth(x) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(("size", "copies"), [(10, 5), (30, 3), (500, 20), (300, 60), (60, 400)])
def test_repeating_the_sample_changes_the_default_for_no_seed(size, copies, rng):
    for z in rng.standard_normal((100, size)):
        h = ev.select_bandwidth(z)
        assert ev.select_bandwidth(np.repeat(z, copies)) == pytest.approx(h, rel=0.1)


@pytest.mark.parametrize("method", ["auto", "isj", "lscv", "likelihood"])
def test_rounded_rows_may_be_repeated_unevenly(method, rng):
    samples = rng.standard_normal((9, 500)).round(1)
    found = [ev.select_bandwidth(np.repeat(x, rng.integers(15, 25, 500)), method) for x in samples]
    assert abs(np.log(np.median(found) / 0.31)) < np.log(1.4)


def test_a_few_rounded_rows_do_not_blur_the_rest(backend, rng):
    z = rng.standard_normal(700)
    x = np.r_[z[30:] / 1000, 50 + z[:30].round()]
    assert ev.select_bandwidth(x) == pytest.approx(ev.select_bandwidth(z / 1000), rel=0.2)


def test_sj_discounts_a_value_that_holds_both_quartiles(backend, rng):
    z = rng.standard_normal(300)
    h = ev.select_bandwidth(np.r_[z, np.zeros(1200)], "sj")
    assert h == pytest.approx(ev.select_bandwidth(z, "sj"), rel=0.05)


def test_the_coarsest_of_several_steps_does_not_pass_for_detail(rng):
    for x in np.exp(1 + rng.standard_normal((8, 30_000))):
        step = 10 ** (np.floor(np.log10(x)) - 2)
        h = ev.select_bandwidth(step * np.round(x / step))
        assert h == pytest.approx(ev.select_bandwidth(x), rel=0.3)
