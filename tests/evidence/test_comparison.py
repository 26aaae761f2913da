import math
from types import SimpleNamespace

import numpy as np
import pytest

import evidens as ev


def test_a_bayes_factor_carries_both_errors():
    first = SimpleNamespace(log_evidence=-1e4, error=0.03)
    factor = ev.bayes_factor(first, SimpleNamespace(log_evidence=-1e4 - math.log(8), error=0.04))
    assert (factor.value, factor.error, factor.posterior_odds(0.25)) == pytest.approx((8, 0.05, 2))
    assert ev.bayes_factor(-3, -1) == ev.BayesFactor(-2, 0)


def test_overwhelming_evidence_does_not_overflow():
    assert ev.bayes_factor(0, -1e5).posterior_odds() == math.inf
    assert ev.bayes_factor(-math.inf, -3).value == 0


def test_model_probabilities_weigh_evidence_by_the_prior():
    scores = -1e4 + np.log([1, 3, 4])
    assert ev.model_probabilities(scores) == pytest.approx([1 / 8, 3 / 8, 1 / 2])
    assert ev.model_probabilities(scores, [3, 1, 0]) == pytest.approx([0.5, 0.5, 0])
    named = ev.model_probabilities({"a": 0.0, "b": 0.0}, {"b": 3, "a": 1})
    assert named == pytest.approx({"a": 0.25, "b": 0.75})


def test_an_unconverged_fit_is_pointed_out():
    with pytest.warns(ev.ConvergenceWarning, match="second did not converge"):
        ev.bayes_factor(0, SimpleNamespace(log_evidence=0, error=2, converged=False))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ev.bayes_factor(math.nan, 0), "first has a log evidence of nan"),
        (lambda: ev.bayes_factor(-math.inf, -math.inf), "both have zero evidence"),
        (lambda: ev.bayes_factor(0, ev.models.BetaBinomial(1, 1)), "call its log_evidence"),
        (lambda: ev.bayes_factor(0, 0).posterior_odds(-1), "prior_odds must be positive"),
        (lambda: ev.model_probabilities(np.ma.masked_array([0, 1], [0, 1])), "of nan"),
        (lambda: ev.model_probabilities([]), "at least one model"),
        (lambda: ev.model_probabilities([0, 1], [1]), "2 nonnegative weights"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
