"""Each example runs, draws its picture and reaches the right answer."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch, tmp_path, pyplot):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "picture.png")])
        variables = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert (tmp_path / "picture.png").stat().st_size > 5000
        return variables

    return run


def test_anomaly_scores_catch_the_mistyped_prices(example):
    flagged = example("anomaly_scores.py")["flagged"]
    assert flagged[:5].all()
    assert flagged[5:].sum() < 4 + 4 * 2  # 4 are expected, with a standard error of 2


def test_deconvolution_covers_the_signal(example):
    found = example("deconvolution.py")
    assert found["chains"].converged
    assert found["covered"] > 0.85


def test_regressions_have_their_known_bayes_factor(example):
    found = example("compare_regressions.py")
    for factor in (found["factor"], found["check"]):
        assert abs(factor.log_value - (259.8577 - 257.2325)) < 4 * factor.error


def test_combined_experiments_sharpen_the_posterior(example):
    found = example("combine_experiments.py")
    gain, offset, both = found["posteriors"].values()
    assert both.std() < min(gain.std(), offset.std())
    assert abs(both.mean() - found["strength"]) < 3 * both.std()


def test_outside_draws_give_the_marginal_found_by_quadrature(example):
    found = example("outside_mcmc.py")
    means, taus = np.linspace(-30, 50, 81), np.linspace(0, 50, 101)
    points = np.stack(np.meshgrid(means, taus), axis=-1).reshape(-1, 2)
    exact = np.exp(found["log_posterior"](points)).reshape(101, 81).sum(axis=1)
    exact /= np.trapezoid(exact, taus)
    band = found["band"]
    assert (abs(band.values - np.interp(band.points, taus, exact)) < band.upper - band.lower).all()
