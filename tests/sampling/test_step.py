"""The step itself: its random numbers, its invariant distribution and its two backends."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens._support.backend import primitives
from evidens.reference import sampling as definitions
from evidens.sampling.mixture import Gaussian, Mixture, log_prior
from evidens.sampling.step import move
from evidens.sampling.target import Target


def raw_normals(chains, draws, dim):
    """With a flat likelihood and beta = 1, each draw is the generator's output."""
    flat = ev.likelihoods.LinearGaussian(np.zeros((1, dim)), [0], 1)
    options = {"proposal": "prior", "beta": 1, "warmup": 0, "rng": 1}
    return ev.sample_pcn(
        flat, ev.GaussianPrior(np.zeros(dim)), chains=chains, draws=draws, **options
    ).draws


def test_normals_have_the_right_bulk_and_tails(isa):
    values = raw_normals(8, 10_000, 51).ravel()
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 89), np.inf]
    expected = len(values) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-4


def test_the_far_tails_have_their_mass():
    counts, levels = 0, np.array([4, 4.5, 5, 5.3])
    for key in np.random.default_rng(0).integers(1 << 63, size=100).tolist():
        values = primitives("sampling").normals(key, 1_000_000)
        far = values[np.abs(values) > levels[0], None]
        counts += np.array([(far > levels).sum(axis=0), (far < -levels).sum(axis=0)])
    expected = 1e8 * stats.norm.sf(levels)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4


@pytest.mark.parametrize("count", [0, 1, 4097, 100_001])
def test_normals_equal_the_formula_out_to_the_last_radius(isa, count):
    """The first word of stream 0 is 0, which gives the largest radius."""
    values = primitives("sampling").normals(0, count)
    np.testing.assert_allclose(values, definitions.normals(0, count), rtol=0, atol=1e-10)
    assert count < 2 or np.hypot(*values[:2]) == pytest.approx(np.sqrt(82 * np.log(2)))


def test_no_chain_repeats_any_part_of_a_stream():
    values = raw_normals(64, 2000, 3)
    assert len(np.unique(values)) == values.size


def test_normals_are_independent_between_chains_coordinates_and_steps():
    values = raw_normals(64, 4003, 3)
    series = np.concatenate([values[:, lag : 4000 + lag] for lag in range(3)], axis=2)
    series = np.moveaxis(series, 1, 2).reshape(-1, 4000)
    for power in (series, series**2):
        scores = np.corrcoef(power)[np.triu_indices(len(series), 1)] * np.sqrt(4000)
        assert np.abs(scores).max() < 6
        assert scores.std() == pytest.approx(1, abs=0.02)


def awkward_mixture():
    """Dense, diagonal and low-rank shapes, none of them like the target."""
    dense = Gaussian.from_covariance(np.array([0.5, 0, -0.5]), np.eye(3) / 4 + 0.1)
    diagonal = Gaussian(np.array([-1.0, 1, 0]), np.array([0.5, 1.2, 0.7]))
    low_rank = Gaussian(np.array([0, -1.0, 0]), np.array([0.3]), np.array([[0.6, 0, 0.8]]))
    return Mixture([dense, diagonal, low_rank], [3, 1, 1])


def test_a_mixture_draws_from_its_own_normalised_density(rng, assert_mean):
    mixture = awkward_mixture()
    points = mixture.sample(40_000, rng)
    assert_mean(np.exp(log_prior(points) - mixture.logpdf(points))[None], 1)


@pytest.mark.parametrize(("beta", "temperature"), [(0.4, 1.0), (0.9, 0.3), (1.0, 1.0), (0.6, 0.0)])
def test_exact_draws_stay_exact(rng, assert_mean, beta, temperature):
    """The target is a tilted normal on a half space, so that it can be drawn from directly."""

    def like(points):
        return np.where(points[:, 0] > 0, -1.5 * (points[:, 1] - 1) ** 2, -np.inf)

    variance = 1 / (1 + 3 * temperature)
    mean = 3 * temperature * variance
    white = rng.normal([0, mean, 0], [1, variance**0.5, 1], (20_000, 3))
    white[:, 0] = np.abs(white[:, 0])
    target = Target(like, ev.GaussianPrior(np.zeros(3)), True)
    moved = move(
        target, white, like(white), awkward_mixture(), beta, 10, rng, temperature=temperature
    )
    assert moved.accepted.mean() > 1
    assert_mean(moved.white[None], [np.sqrt(2 / np.pi), mean, 0])
    assert_mean(moved.white[None] ** 2, [1, mean**2 + variance, 1])


def test_blocks_leave_the_posterior_invariant(assert_mean):
    counts, grid = np.arange(48) % 3, np.linspace(-12, 6, 2001)
    density = stats.norm.pdf(grid, 0, 1.6) * stats.poisson.pmf(counts[:, None], np.exp(grid))
    like, prior = ev.likelihoods.Poisson(None, counts), ev.GaussianPrior(np.zeros(48), std=1.6)
    chains = ev.sample_pcn(like, prior, draws=3000, moves=2, rng=0)
    assert chains._run.mixture.blocks
    for power in (1, 2):
        assert_mean(chains.draws**power, density @ grid**power / density.sum(axis=1))


@pytest.mark.parametrize("dim", [1, 7, 8, 13])
@pytest.mark.parametrize(
    "model", [ev.likelihoods.Probit, partial(ev.likelihoods.LinearGaussian, noise_std=2)]
)
def test_textbook_steps_equal_the_reference(isa, rng, short_run, model, dim):
    like = model(rng.normal(size=(11, dim)), rng.random(11) < 0.5)
    prior = ev.GaussianPrior(np.arange(dim) / 9, np.eye(dim) + 0.3)
    options = {"proposal": "prior", "chains": 7, "thin": 3, "keep": [dim - 1]}
    compiled = short_run(like, prior, **options)
    with ev.config(backend="reference"):
        reference = short_run(like, prior, **options)
    np.testing.assert_allclose(compiled.draws, reference.draws, atol=1e-9)
    np.testing.assert_allclose(compiled.log_likelihood, reference.log_likelihood, atol=1e-8)


def test_mixture_steps_equal_the_reference(isa, linear):
    def run():
        rng, mixture = np.random.default_rng(3), awkward_mixture()
        target, white = Target(linear.like, linear.prior), mixture.sample(37, rng)
        values = target.log_likelihood(white)
        return move(target, white, values, mixture, 0.7, 9, rng, temperature=0.5, correction=0.8)

    compiled = run()
    with ev.config(backend="reference"):
        reference = run()
    np.testing.assert_allclose(compiled.frames, reference.frames, atol=1e-9)
    np.testing.assert_array_equal(compiled.accepted, reference.accepted)


def test_block_steps_equal_the_reference(isa, short_run, sparse_counts):
    compiled = short_run(*sparse_counts, chains=3, warmup=30, draws=5)
    with ev.config(backend="reference"):
        reference = short_run(*sparse_counts, chains=3, warmup=30, draws=5)
    assert compiled._run.mixture.blocks
    np.testing.assert_allclose(compiled.draws, reference.draws, atol=1e-8)
