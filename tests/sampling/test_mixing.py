"""Posteriors on which single moves mix slowly or stick."""

import pickle

import numpy as np
import pytest

import evidens as ev
from evidens.sampling.diagnostics import disagreement
from evidens.sampling.edge import cover_edge, ends_at_edge
from evidens.sampling.mixture import Gaussian, Mixture


def test_a_chain_that_sticks_is_reported_though_the_chains_agree(rng):
    draws = rng.normal(size=(8, 1000, 2))
    assert disagreement(draws, draws.sum(axis=2), (0, 1)) is None
    draws[3, 200:260] = 0.5
    assert "stuck at one point for 60 draws" in disagreement(draws, draws.sum(axis=2), (0, 1))


def test_the_edge_of_a_fit_is_noticed_and_covered(rng):
    """The posterior is the prior but for a spike of 4% of the mass, which the fit lacks."""
    white = rng.normal(size=(4000, 3)) * np.where(np.arange(4000) % 25, 1, 1e-3)[:, None]
    values = np.logaddexp(0, np.log(1e9 / 24) - np.square(white / 1e-3).sum(axis=1) / 2)
    run = (ev.GaussianPrior(np.zeros(3)), white[None], values[None])
    assert ends_at_edge(Mixture.prior(3), *run)
    fit = Mixture([Gaussian(np.zeros(3), np.ones(3))])
    covered = cover_edge(fit, white, values)
    assert np.all(covered.logpdf(white[::25]) > fit.logpdf(white[::25]))
    right = fit.blend(Mixture([Gaussian(np.zeros(3), np.full(3, 1e-3))]), 0.04)
    assert not ends_at_edge(right, *run)
    assert cover_edge(right, white, values) is right


def test_separated_classes_converge_by_more_moves(rng):
    design = rng.normal(size=(30, 12))
    like = ev.likelihoods.Logistic(design, design[:, 0] > 0)
    chains = ev.sample_pcn(like, ev.GaussianPrior(np.zeros(12), std=30), rng=0)
    assert chains.moves > 1
    assert chains.draws.shape == (8, 1000, 12)
    assert 0.1 < chains.acceptance_rate < 1


@pytest.mark.parametrize("options", [{}, {"proposal": "prior"}, {"beta": 0.05}])
def test_easy_posteriors_and_chosen_steps_take_one_move(short_run, logistic, options):
    assert short_run(*logistic, warmup=None, **options).moves == 1


def test_moves_act_as_thinning_and_carry_on_after_a_pickle(short_run, sparse_counts):
    chains = pickle.loads(pickle.dumps(short_run(*sparse_counts, moves=3, draws=4))).extend(2)
    every = short_run(*sparse_counts, moves=1, draws=18)
    np.testing.assert_array_equal(chains.draws, every.draws[:, 2::3])
    assert chains.acceptance_rate == every.acceptance_rate
