import math

import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens.models import BetaBinomial, NormalMean


def experiment(value, rng, prior_std=10):
    """One measurement with a standard deviation of 1, of which 0.6 is a nuisance offset."""
    like = ev.likelihoods.LinearGaussian([[1, 1]], [value], 0.8)
    return ev.estimate_evidence(like, ev.GaussianPrior([0, 0], std=[prior_std, 0.6]), rng=rng)


@pytest.mark.parametrize("values", [[3], [0, 0.5], [-1, 3], [0, 1, 2, -1, 0.5]])
def test_joint_evidence_and_posterior(values, rng):
    fits, model = [experiment(value, rng) for value in values], NormalMean(0, 10, 1)
    joint = ev.combine_experiments(fits)
    assert abs(joint.log_evidence - model.log_evidence(values)) < 3 * joint.error < 0.25
    assert joint.log_ratio == pytest.approx(joint.log_evidence - sum(f.log_evidence for f in fits))
    assert joint.posterior.interval(0.68) == pytest.approx(
        model.posterior(values).interval(0.68), abs=0.08
    )


def test_errors_stay_honest_under_tension(rng):
    truth = NormalMean(0, 10, 1).log_evidence([0, 5])
    joints = [ev.combine_experiments([experiment(0, rng), experiment(5, rng)]) for _ in range(16)]
    scores = np.array([(joint.log_evidence - truth) / joint.error for joint in joints])
    assert 0.47 < math.sqrt(np.mean(scores**2)) < 1.53
    assert abs(scores.mean()) < 3 / 4


def test_fits_by_name_that_barely_overlap(rng):
    joint = ev.combine_experiments({"near": experiment(0, rng), "far": experiment(5.5, rng)})
    truth = NormalMean(0, 10, 1).log_evidence([0, 5.5])
    assert abs(joint.log_evidence - truth) < 3 * joint.error < 1


def test_a_bounded_parameter_at_different_indices():
    prior, options = stats.beta(0.5, 0.5), {"vectorized": True, "rng": 1}
    first = ev.estimate_evidence(lambda x: 9 * np.log1p(-x[:, 0]), [prior], **options)
    second = ev.estimate_evidence(
        lambda x: stats.binom.logpmf(1, 6, x[:, 1]) - math.log(6), [stats.norm(), prior], **options
    )
    joint = ev.combine_experiments([first, second], parameter=[0, 1])
    truth = BetaBinomial(0.5, 0.5).log_evidence(1, 15, ordered=True)
    assert abs(joint.log_evidence - truth) < 3 * joint.error < 0.1
    assert joint.posterior.ppf(0.5) == pytest.approx(stats.beta(1.5, 14.5).median(), rel=0.06)
    assert joint.posterior.pdf(-1e-6) == 0


@pytest.mark.parametrize("separation", [9, 60])
def test_posteriors_far_apart_are_refused(separation, rng):
    with pytest.raises(ValueError, match="do not overlap"):
        ev.combine_experiments([experiment(0, rng), experiment(separation, rng)])


def test_bad_input_is_named(rng):
    fit = experiment(0, rng)
    for fits, parameter, message in [
        ([fit, experiment(0, rng, prior_std=9)], 0, "differing priors"),
        ([fit, fit], 2, "parameter must be below 2"),
        ([fit, fit], [0], "one index, or 2"),
        ([fit, -3.0], 0, "results of estimate_evidence"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            ev.combine_experiments(fits, parameter=parameter)
