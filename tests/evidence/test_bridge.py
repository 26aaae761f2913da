import math

import numpy as np
import pytest
from scipy import signal, special

import evidens as ev


def bridge(draws, log_density, rng=1, **options):
    return ev.bridge_evidence(draws, log_density, vectorized=True, rng=rng, **options)


def log_gamma_density(x):
    """Of the logarithms of Gamma(2) values, times e^-50."""
    return (2 * x - np.exp(x)).sum(axis=1) - 50


def sticky_draws(rng, shape, memory=0.9):
    """Autocorrelated along the first axis, with exactly that density."""
    noise = rng.standard_normal((shape[0] + 100, *shape[1:])) * math.sqrt(1 - memory**2)
    scores = signal.lfilter([1], [1, -memory], noise, axis=0)[100:]
    return np.log(special.gammaincinv(2, special.ndtr(scores)))


@pytest.mark.parametrize("layout", ["chains", "walkers in turn"])
def test_errors_allow_for_autocorrelation(layout, rng):
    scores = []
    for seed in range(25):
        draws = sticky_draws(rng, (600, 8, 1))
        draws = draws.swapaxes(0, 1) if layout == "chains" else draws.reshape(-1, 2)
        fit = bridge(draws, log_gamma_density, seed)
        scores.append((fit.log_evidence + 50) / fit.error)
        assert fit.effective_size < 1000
    assert 0.58 < math.sqrt(np.mean(np.square(scores))) < 1.42  # 3 standard errors


def test_every_kind_of_bound(rng, backend):
    draws = np.c_[
        2 + 3 * rng.beta(0.5, 2, 3000), 1e6 * rng.exponential(size=3000), -rng.gamma(3, size=3000)
    ]

    def log_density(x):
        share = (x[0] - 2) / 3
        return math.log((1 - share) / math.sqrt(share) * x[2] ** 2) - x[1] / 1e6 + x[2]

    fit = ev.bridge_evidence(draws, log_density, bounds=[(2, 5), (0, None), (None, 0)], rng=1)
    assert abs(fit.log_evidence - math.log(4 * 1e6 * 2)) < 3 * fit.error < 0.05
    assert fit.converged
    assert fit.bounds.tolist() == [[2, 5], [0, np.inf], [-np.inf, 0]]


def test_two_distant_modes(rng):
    draws = rng.standard_normal(4000) + 100 * (rng.random(4000) < 0.3)

    def log_density(x):
        return np.logaddexp(math.log(7) - x**2 / 2, math.log(3) - (x - 100) ** 2 / 2)[:, 0]

    fit = bridge(draws, log_density)
    assert abs(fit.log_evidence - math.log(10 * math.sqrt(2 * math.pi))) < 3 * fit.error < 0.02


def test_chains_from_sample_pcn():
    like, prior = ev.likelihoods.LinearGaussian([[1, 2]], [3], 0.5), ev.GaussianPrior([0, 0])
    chains = ev.sample_pcn(like, prior, rng=1)
    fit = bridge(chains, lambda x: like(x) - (x**2).sum(axis=1) / 2 - math.log(2 * math.pi))
    truth = ev.models.LinearInverse([[1, 2]], 0.5, prior).log_evidence([3])
    assert abs(fit.log_evidence - truth) < 3 * fit.error < 0.03
    assert fit.marginal([0, 1]).mode() == pytest.approx([3 / 5.25, 6 / 5.25], abs=0.3)


def test_the_fit_does_not_see_the_draws_that_it_is_judged_on(rng):
    # Reusing them would bias this by several errors.
    fit = bridge(rng.standard_normal((4, 1000, 100)), lambda x: -(x**2).sum(axis=1) / 2)
    assert abs(fit.log_evidence - 50 * math.log(2 * math.pi)) < 3 * fit.error


@pytest.mark.parametrize(("scale", "origin"), [(1e-300, 0), (1e300, 0), (1, 1e9)])
def test_units_and_origin_only_shift_the_evidence(scale, origin, rng):
    z = rng.standard_normal((1000, 2))
    plain = bridge(z, lambda x: -(x**2).sum(axis=1) / 2)
    moved = bridge(z * scale + origin, lambda x: -(((x - origin) / scale) ** 2).sum(axis=1) / 2)
    assert moved.log_evidence - 2 * math.log(scale) == pytest.approx(plain.log_evidence, abs=1e-5)


def test_correlations_are_fitted_in_300_dimensions(rng):
    def log_density(x):
        return -(np.diff(x, prepend=0) ** 2).sum(axis=1) / 2

    fit = bridge(rng.standard_normal((10_000, 300)).cumsum(axis=1), log_density)
    assert abs(fit.log_evidence - 150 * math.log(2 * math.pi)) < 3 * fit.error < 0.15


def test_draws_from_another_density_are_noticed(rng):
    with pytest.warns(ev.ConvergenceWarning, match="do not follow log_density"):
        fit = bridge(rng.standard_normal((4000, 3)), lambda x: -(x**2).sum(axis=1) / 3)
    assert fit.error == math.inf


def test_too_few_effective_draws_are_reported(rng):
    with pytest.warns(ev.ConvergenceWarning, match="too few effective draws"):
        assert not bridge(sticky_draws(rng, (300, 2), 0.98), log_gamma_density).converged


def test_bad_input_is_named(rng):
    draws = rng.standard_normal((200, 2))
    for arguments, options, message in [
        ((draws.T, log_gamma_density), {}, "draws must have shape"),
        ((draws[:20], log_gamma_density), {}, "needs at least 100"),
        ((draws * [1, 0], log_gamma_density), {}, "constant column"),
        ((draws @ [[1, 0, -1], [0, 1, -1]], log_gamma_density), {}, "others determine"),
        ((draws, log_gamma_density), {"bounds": [(0, None)] * 2}, "outside the bounds"),
        ((draws, lambda x: np.where(x[:, 0] > 0, 0, -np.inf)), {}, "-inf at the draw"),
        ((draws, lambda x: x[:, 0] * np.nan), {}, "NaN at"),
        ((draws, ev.likelihoods.LinearGaussian(np.eye(2), [0, 0], 1)), {}, "improper"),
    ]:
        with pytest.raises(ValueError, match=message):
            bridge(*arguments, **options)
