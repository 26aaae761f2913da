"""Columns, frames and draws from other libraries give the result of their values."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import evidens as ev
from evidens._support.arrays import as_floats, column_names

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it announces its next release
    import arviz

VALUES = [3, 1, None, 4, 9]
COLUMNS = {
    "pandas": lambda: pd.Series(VALUES, name="size", index=list("vwxyz")),
    "pandas nullable": lambda: pd.Series(VALUES, name="size", dtype="Int64"),
    "pandas arrow": lambda: pd.Series(VALUES, name="size", dtype="float32[pyarrow]"),
    "pandas category": lambda: pd.Series(VALUES, name="size", dtype="category"),
    "pandas frame": lambda: pd.DataFrame({"size": VALUES}, dtype="Float64"),
    "polars": lambda: pl.Series("size", VALUES, dtype=pl.Int8),
    "polars decimal": lambda: pl.Series("size", VALUES).cast(pl.Decimal(9, 2)),
    "polars frame": lambda: pl.DataFrame({"size": VALUES}),
    "arrow": lambda: pa.table({"size": VALUES}),
    "xarray": lambda: xr.DataArray(np.array(VALUES, dtype=float), name="size"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_keeps_its_name_and_its_gaps(kind):
    with pytest.raises(ValueError, match="first in row 2"):
        ev.density(COLUMNS[kind]())
    curve = ev.density(COLUMNS[kind](), 20, nan_policy="omit")
    assert curve.names == ("size",)
    assert_array_equal(curve.values, ev.density([3, 1, 4, 9], 20).values)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_names_its_axes(rng, frame):
    columns = {"name": rng.normal(size=50), "posterior": rng.integers(0, 99, 50)}
    kde, plain = (ev.KDE(d, bandwidth=[1, 9]) for d in (frame(columns), np.c_[*columns.values()]))
    assert kde.names == ("name", "posterior")
    assert_array_equal(kde.pdf(frame(columns)), plain.pdf(np.c_[*columns.values()]))
    assert kde.marginal("posterior").pdf(40) == plain.marginal(1).pdf(40)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_and_times_are_not_taken_for_numbers(frame):
    for other in (["1", "2"], np.array([1, 2], dtype="datetime64[ms]")):
        with pytest.raises(TypeError, match="real numbers"):
            ev.KDE(frame({"a": [1.5, 2.5], "b": other}), bandwidth=1)


@pytest.fixture
def posterior(rng):
    variables = {
        "mu": (("draw", "chain"), rng.normal(size=(50, 3))),
        "theta": (("school", "chain", "draw"), rng.normal(size=(2, 3, 50))),
    }
    return xr.Dataset(
        variables, {"school": ["Eton", "Rugby"], "chain": range(3), "draw": range(50)}
    )


def test_draws_become_rows_in_chain_order(posterior):
    expected = np.c_[posterior.mu.values.T.ravel(), posterior.theta.values.reshape(2, -1).T]
    tree = xr.DataTree.from_dict({"posterior": posterior})
    holders = [posterior, tree, tree["posterior"], arviz.extract(posterior)]
    if arviz.__version__.startswith("0."):
        holders.append(arviz.InferenceData(posterior=posterior))
    for holder in holders:
        assert_array_equal(as_floats(holder, "data"), expected)
        assert column_names(holder) == ("mu", "theta[Eton]", "theta[Rugby]")
    assert_array_equal(as_floats(posterior.theta, "data"), expected[:, 1:])
    assert_array_equal(as_floats(posterior.mu, "data"), expected[:, 0])


def test_weights_line_up_with_draws(posterior):
    weights = np.exp(posterior.theta.sel(school="Eton"))
    kde = ev.KDE(posterior.mu, weights=weights, bandwidth=0.5)
    assert kde.names == ("mu",)
    assert_allclose(kde.mean(), posterior.mu.weighted(weights).mean())


def test_unusable_groups_are_explained():
    with pytest.raises(ValueError, match="no variables"):
        ev.KDE(xr.DataTree())
    with pytest.raises(ValueError, match="must share"):
        ev.KDE(xr.Dataset({"a": ("x", [1, 2]), "b": ("y", [1, 2])}))


def test_chains_go_out_to_arviz_and_come_back():
    like = ev.likelihoods.LinearGaussian(np.eye(2), [1, 2], 1)
    chains = ev.sample_pcn(like, ev.GaussianPrior(np.zeros(2), std=1), draws=200, rng=1)
    kde = ev.KDE(chains.to_arviz(), bandwidth=0.3)
    assert kde.names == ("theta[0]", "theta[1]")
    assert_allclose(kde.mean(), chains.draws.mean(axis=(0, 1)))
