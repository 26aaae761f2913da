"""Textbook pCN on wide designs, which runs in turned coordinates."""

import pickle

import numpy as np
import pytest

import evidens as ev


@pytest.fixture
def wide(rng):
    """A design with a repeated row and a row of zeros, the data, and a correlated prior."""
    matrix = rng.normal(size=(17, 41)) / 12
    matrix[5], matrix[9] = matrix[2], 0
    return matrix, rng.normal(size=17), ev.GaussianPrior(np.arange(41) / 20, np.eye(41) + 0.3)


def test_moments_and_acceptance_are_those_of_the_plain_step(wide, assert_mean):
    matrix, observed, prior = wide
    like, options = ev.likelihoods.LinearGaussian(matrix, observed, 1), {"beta": 0.6, "rng": 0}
    chains = ev.sample_pcn(like, prior, proposal="prior", thin=20, **options)
    cross = (np.eye(41) + 0.3) @ matrix.T
    gain = np.linalg.solve(matrix @ cross + np.eye(17), cross.T).T
    centred = chains.draws - prior.mean - gain @ (observed - matrix @ prior.mean)
    assert_mean(centred, 0)
    assert_mean(centred**2, 1.3 - (gain * cross).sum(axis=1))
    np.testing.assert_allclose(chains.log_likelihood[0], like(chains.draws[0]))
    plain = ev.sample_pcn(
        like.__call__, prior, proposal="prior", vectorized=True, draws=200, thin=10, **options
    )
    assert plain.acceptance_rate == pytest.approx(chains.acceptance_rate, abs=0.025)  # 5 errors


def test_draws_do_not_depend_on_blocks_threads_or_backend(wide, short_run):
    matrix, observed, prior = wide
    like = ev.likelihoods.Logistic(matrix, observed > 0)
    whole = short_run(like, prior, proposal="prior", thin=8, draws=200)
    with ev.config(threads=1):
        parts = pickle.loads(
            pickle.dumps(short_run(like, prior, proposal="prior", thin=8, draws=7))
        )
        np.testing.assert_array_equal(parts.extend(193, like).draws, whole.draws)
    with ev.config(backend="reference"):
        reference = short_run(like, prior, proposal="prior", thin=8)
    np.testing.assert_allclose(reference.draws, whole.draws[:, :20], atol=1e-8)


def test_chains_start_at_the_initial_point(wide, short_run):
    matrix, observed, prior = wide
    like, start = ev.likelihoods.LinearGaussian(matrix, observed, 1), np.sin(np.arange(41))
    chains = short_run(like, prior, proposal="prior", thin=8, beta=1e-9, initial=start)
    np.testing.assert_allclose(chains.draws[2, 0], start, atol=1e-6)
