"""Hierarchical models in their centred form, where a spread shrinks into a narrow neck."""

import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens.sampling.funnels import spread_coordinates

LEVELS = np.array([0.01, 0.05, 0.5, 0.95])
EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def test_centred_eight_schools_has_its_exact_spread(assert_mean):
    def like(points):
        spread, mean, effects = points[:, :1], points[:, 1:2], points[:, 2:]
        squares = ((EFFECTS - effects) / ERRORS) ** 2 + ((effects - mean) / spread) ** 2
        return -(squares / 2 + np.log(spread)).sum(axis=1)

    prior = [stats.halfcauchy(0, 5), stats.norm(0, 5)] + [stats.norm(0, 1e3)] * 8
    with np.errstate(all="ignore"):
        chains = ev.sample_pcn(like, prior, vectorized=True, rng=0)
    # Given the spread, the effects and their mean integrate out.
    spreads = prior[0].ppf((np.arange(20_000) + 0.5) / 20_000)
    precisions = 1 / (spreads[:, None] ** 2 + ERRORS**2)
    total, pull = precisions.sum(axis=1) + 1 / 25, precisions @ EFFECTS
    twice_log = np.log(precisions).sum(axis=1) - precisions @ EFFECTS**2 + pull**2 / total
    weights = np.exp(twice_log / 2) / np.sqrt(total)
    weights /= weights.sum()
    assert_mean(chains.draws[..., :1] < spreads[weights.cumsum().searchsorted(LEVELS)], LEVELS)
    assert_mean(chains.draws[..., 0], weights @ spreads)


@pytest.mark.parametrize(("groups", "size", "std"), [(1, 9, 3.0), (2, 2, 2.0)])
def test_each_neck_gets_its_mass(assert_mean, groups, size, std):
    """The log variances come first; since the effects' prior is wide, they keep their own."""

    def like(points):
        logs, effects = points[:, :groups], points[:, groups:].reshape(-1, groups, size)
        return -(np.square(effects).sum(axis=2) * np.exp(-logs) + size * logs).sum(axis=1) / 2

    prior = ev.GaussianPrior(0, std=[std] * groups + [1e4] * groups * size)
    chains = ev.sample_pcn(like, prior, vectorized=True, rng=0)
    assert_mean(chains.draws[..., :groups, None] < std * stats.norm.ppf(LEVELS), LEVELS)
    assert chains.ess().min() > 1500


def test_only_a_spread_is_taken_for_one(rng):
    white = rng.normal(size=(2000, 6))
    assert spread_coordinates(white + 3, 3 * white.sum(axis=1), 2000) == []
    assert spread_coordinates(white, 3 * white[:, 4] - 2 * white[:, 1], 2000) == [4, 1]
