"""Every kind survives saving and pickling, and the files kept here stay readable.

Those files are what version 1 of the format looks like. Never rewrite them: for a new version, add
new ones made by `example`.
"""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import evidens as ev

KINDS = ["kde_1d", "kde_2d", "sketch", "chains", "evidence"]
VALUES = np.array([0.1, 0.4, 0.5, 1.1, 1.2, 1.9, 2.4, 3.0, 4.5])
WEIGHTS = np.array([1, 2, 1, 0, 3, 1, 1, 2, 1.0])
TABLE = np.column_stack([VALUES, np.cos(3 * VALUES)])
LIKE = ev.likelihoods.LinearGaussian(np.eye(2), [1.0, -1.0], 1.0)
#: Too many different values to hold exactly, yet most of them in few cells, so the file is small.
STREAM = (np.arange(400_000) % 200 + np.arange(400_000) * 1e-11) / 20


def example(kind):
    if kind == "kde_1d":
        options = {"kernel": "epanechnikov", "bounds": (0, None), "boundary": "reflect"}
        return ev.KDE(VALUES, weights=WEIGHTS, bandwidth="silverman", **options)
    if kind == "kde_2d":
        return ev.KDE(TABLE, bandwidth="normal_reference")
    if kind == "chains":
        prior = ev.GaussianPrior([0.0, 0.0], std=1.0)
        return ev.sample_pcn(LIKE, prior, draws=200, chains=4, rng=1)
    if kind == "evidence":
        fit = ev.estimate_evidence(LIKE, [stats.norm(0, 1), stats.uniform(-8, 16)], rng=1)
        few = {name: getattr(fit, name)[::16] for name in ("samples", "log_weights")}
        return replace(fit, **few, effective_size=fit.effective_size / 16)
    sketch = ev.DensitySketch()
    sketch.update(np.r_[STREAM, 1e6])
    sketch.update(VALUES, WEIGHTS)
    return sketch


def behaviour(result):
    """Numbers that depend on all of an object's state."""
    if isinstance(result, ev.DensitySketch):
        result.update(STREAM[:20_000] + 0.01)
        return np.r_[result.count, result.resolution, result.to_kde().pdf(VALUES)]
    if isinstance(result, ev.Chains):
        return np.r_[result.extend(20, LIKE).draws.ravel(), result.acceptance_rate]
    if isinstance(result, ev.Evidence):
        return np.r_[result.log_evidence, result.error, result.marginal(1).pdf(VALUES)]
    return np.r_[result.loo_logpdf(), result.grid(5).values.ravel(), result.effective_size]


@pytest.mark.parametrize("kind", KINDS)
def test_saving_and_pickling_change_nothing(kind, tmp_path):
    original = example(kind)
    original.save(tmp_path / "file")
    copies = [ev.load(tmp_path / "file"), pickle.loads(pickle.dumps(original))]
    assert [repr(copy) for copy in copies] == [repr(original)] * 2
    expected = behaviour(original)
    for copy in copies:
        assert_allclose(behaviour(copy), expected, rtol=1e-9)


def kept(kind):
    return ev.load(Path(__file__).parent / "version_1" / f"{kind}.npz")


def test_the_kept_one_dimensional_fit_opens(backend):
    kde, x = kept("kde_1d"), np.array([0.0, 1.0, 4.0])
    assert (kde.selection.rule, kde.kernel.name) == ("silverman", "epanechnikov")
    assert kde.effective_size == pytest.approx(144 / 22)
    u = (x[:, None] - np.r_[VALUES, -VALUES]) / kde.bandwidth
    expected = 0.75 * np.maximum(1 - u * u, 0) @ np.tile(WEIGHTS, 2) / (12 * kde.bandwidth)
    assert_allclose(kde.pdf(x), expected, rtol=1e-10)
    assert len(kde.loo_logpdf()) == len(VALUES)


def test_the_kept_two_dimensional_fit_opens(backend):
    kde, matrix = kept("kde_2d"), np.cov(TABLE.T) * 9 ** (-1 / 3)
    assert kde.selection.method == "normal_reference"
    assert_allclose(kde.bandwidth_matrix, matrix)
    assert_allclose(kde.pdf([1, 0]), stats.multivariate_normal([1, 0], matrix).pdf(TABLE).mean())


def test_the_kept_sketch_opens_and_takes_more_rows(backend):
    sketch = kept("sketch")
    assert sketch.count == len(STREAM) + 9
    assert 0 < sketch.resolution < 0.1
    sketch.update([7.0], [1e5])
    # Each cluster of the stream is 2,000 values within 2e-7 of each other.
    values = np.r_[STREAM.reshape(-1, 200).mean(axis=0), 1e6, VALUES, 7]
    weights = np.r_[np.full(200, 2000), 1, WEIGHTS, 1e5]
    x = np.r_[VALUES, 7, 1e6]
    expected = ev.density(values, x, weights=weights, bandwidth=0.1).values
    assert_allclose(sketch.to_kde(bandwidth=0.1).pdf(x), expected, rtol=1e-6)


def test_the_kept_chains_open_and_extend(backend):
    chains = kept("chains")
    before = chains.draws.copy()
    assert before.shape == (4, 200, 2)
    assert_allclose(chains.log_likelihood[:, -1], [LIKE(draw) for draw in before[:, -1]])
    chains.extend(200, LIKE)
    assert_array_equal(chains.draws[:, :200], before)
    error = np.sqrt(0.5 / (chains.ess() / 2))
    assert (abs(chains.draws[:, 200:].mean(axis=(0, 1)) - [0.5, -0.5]) < 4 * error).all()


def test_the_kept_evidence_opens(backend):
    fit = kept("evidence")
    assert fit.converged
    assert abs(fit.log_evidence - stats.norm(0, 2**0.5).logpdf(1) + np.log(16)) < 4 * fit.error
    assert fit.prior.marginal(1).support() == (-8, 8)
    assert abs(fit.marginal(1).mean() + 1) < 4 / np.sqrt(fit.effective_size)


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_or_misshapen_array_is_a_clear_error(kind, tmp_path):
    with np.load(Path(__file__).parent / "version_1" / f"{kind}.npz") as file:
        arrays = dict(file)
    refusals = []
    for name in arrays.keys() - {"evidens"}:
        others = {key: array for key, array in arrays.items() if key != name}
        for damaged in ({}, {name: np.zeros((2, 0, 3))}, {name: np.array("text")}):
            np.savez(tmp_path / "file.npz", **others, **damaged)
            try:
                ev.load(tmp_path / "file.npz")
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > len(arrays)
    assert all("it is a damaged" in message for message in refusals)
