"""R-hat, effective sizes and summaries, against their definitions and arviz-stats."""

import numpy as np
import pytest
from scipy.signal import lfilter

import evidens as ev
from evidens.sampling.diagnostics import quick_rhat
from evidens.sampling.summary import summarise


def awkward_draws(rng, chains, count):
    """Independent, slow, antithetic, tied, heavy-tailed, disagreeing and constant columns."""
    z = rng.normal(size=(7, chains, count))
    slow, antithetic = (lfilter([1], [1, -rho], z[k]) for k, rho in ((1, 0.97), (2, -0.8)))
    apart = z[5] + np.arange(chains)[:, None]
    return np.stack([z[0], slow, antithetic, z[3].round(), z[4] / z[6], apart, 0 * z[0]], axis=2)


@pytest.mark.parametrize(("chains", "count"), [(2, 4), (8, 101)])
def test_a_summary_equals_that_of_arviz_stats(rng, chains, count):
    peer = pytest.importorskip("arviz_stats.base").array_stats
    draws, axes = awkward_draws(rng, chains, count), {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        expected = {
            "ess": peer.ess(draws, method="bulk", **axes),
            "ess_tail": peer.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
            "error": peer.mcse(draws, method="mean", **axes),
            "rhat": peer.rhat(draws, **axes),
            "std": draws.std(axis=(0, 1), ddof=1),
            "upper": np.quantile(draws, 0.9, axis=(0, 1)),
        }
    summary = summarise(draws, (), 0.8)
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(summary, name), values, rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**1000])
def test_a_summary_scales_with_the_units(rng, unit):
    draws = awkward_draws(rng, 4, 100)
    plain, scaled = (summarise(values, (), 0.9) for values in (draws, unit * draws))
    np.testing.assert_allclose(
        [scaled.std / unit, scaled.error / unit, scaled.ess], [plain.std, plain.error, plain.ess]
    )


@pytest.mark.parametrize("count", [1, 3])
def test_very_short_chains_have_no_diagnostics(rng, count):
    summary = summarise(rng.normal(size=(1, count, 2)), (), 0.9)
    assert np.isnan([summary.ess, summary.ess_tail, summary.error, summary.rhat]).all()
    assert np.isfinite(summary.mean).all()


@pytest.mark.parametrize("shape", [(1, 100, 1), (3, 37, 65), (2, 9001, 7)])
def test_the_quick_check_equals_the_reference(rng, shape):
    draws = rng.normal(size=shape).cumsum(axis=1)
    with ev.config(backend="reference"):
        expected = quick_rhat(draws)
    np.testing.assert_allclose(quick_rhat(draws), expected, rtol=1e-9)


@pytest.mark.parametrize("count", [500, 5000])
def test_the_quick_check_sees_location_spread_and_drift(backend, rng, count):
    draws = rng.normal(size=(8, count, 5))
    draws[0, :, 1] += 1.5
    draws[0, :, 2] *= 3
    draws[:, : count // 2, 3] += 1
    draws[..., 4] = 0.1
    for values in (draws, 1e9 + draws, 1e-200 * draws, 1e200 * draws):
        rhat = quick_rhat(values)
        assert rhat[0] < 1.01
        assert rhat[1:4].min() > 1.08
        assert np.isnan(rhat[4])
