"""Simulation-based calibration: over data drawn from the model, the truth ranks uniformly."""

from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import evidens as ev
from evidens.sampling import step
from evidens.sampling.priors import as_prior

pytestmark = pytest.mark.filterwarnings("ignore::evidens.ConvergenceWarning")
CHAINS = 19
GAUSSIAN = ev.GaussianPrior([0.5, 0], [[4, 1], [1, 2]])


def largest_score(prior, proposal, replicates, rng):
    """How many standard errors the ranks are from uniform, in location or in spread.

    Each chain gives one draw. The two parameters and the log likelihood are ranked.
    """
    design, ranks, used = rng.normal(size=(8, 2)), [], set()
    options = {"proposal": proposal, "chains": CHAINS, "draws": 1, "warmup": 60, "thin": 40}
    for truth in prior.sample(replicates, rng):
        like = ev.likelihoods.Logistic(design, rng.random(8) < special.expit(design @ truth))
        chains = ev.sample_pcn(like, prior, moves=1, rng=rng, **options)
        drawn = np.c_[chains.draws[:, 0], chains.log_likelihood]
        ranks.append((drawn < np.r_[truth, like(truth)]).sum(axis=0))
        used.add(chains.proposal)
    assert proposal == "auto" or used == {proposal}
    centred, uniform = np.array(ranks) - CHAINS / 2, np.arange(CHAINS + 1) - CHAINS / 2
    scores = [
        ((centred**k).mean(axis=0) - (uniform**k).mean()) / (uniform**k).std() for k in (1, 2)
    ]
    return np.abs(scores).max() * np.sqrt(replicates)


@pytest.mark.parametrize(
    ("proposal", "replicates"), [("prior", 300), ("laplace", 200), ("auto", 100), ("adaptive", 50)]
)
def test_each_proposal_is_calibrated(rng, proposal, replicates):
    assert largest_score(GAUSSIAN, proposal, replicates, rng) < 4


def test_skewed_priors_are_calibrated(rng):
    assert largest_score(as_prior([stats.expon(), stats.t(3)]), "prior", 200, rng) < 4


@pytest.mark.parametrize(
    ("proposal", "replicates", "fault"),
    [("prior", 150, {"temperature": 0.5}), ("laplace", 100, {"correction": 0.0})],
)
def test_a_wrong_acceptance_ratio_is_noticed(rng, monkeypatch, proposal, replicates, fault):
    monkeypatch.setattr(step, "Move", partial(step.Move, **fault))
    monkeypatch.setattr(step, "SHORT_AMONG_INDEPENDENT", step.Move(0.4, 0.7))
    assert largest_score(GAUSSIAN, proposal, replicates, rng) > 4
