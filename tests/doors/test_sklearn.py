"""`evidens.sklearn.KernelDensity` stands in for scikit-learn's."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import evidens as ev
from evidens.sklearn import KernelDensity, robust_score

KERNELS = ["gaussian", "epanechnikov", "tophat", "linear"]


@parametrize_with_checks([KernelDensity()])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_it_takes_all_of_scikit_learns_parameters_with_their_defaults():
    assert KernelDensity().get_params().items() >= neighbors.KernelDensity().get_params().items()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1, 2, 5])
def test_scores_are_scikit_learns(rng, backend, kernel, d):
    rows = rng.normal(size=(200, d))
    points = rng.normal(size=(40, d))
    weights = rng.uniform(size=200)
    # With one leaf, scikit-learn sums every pair and so is exact.
    ours, theirs = (
        kind(kernel=kernel, bandwidth=0.9, leaf_size=200).fit(rows, sample_weight=weights)
        for kind in (KernelDensity, neighbors.KernelDensity)
    )
    expected = np.exp(theirs.score_samples(points))
    assert_allclose(np.exp(ours.score_samples(points)), expected, rtol=1e-8, atol=1e-14)
    assert ours.score(points) == ours.score_samples(points).sum()
    assert ours.bandwidth_ == 0.9


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("h", [1, 3, 5])
def test_tophat_leaves_out_its_edge_as_scikit_learns_does(rng, d, h):
    rows = rng.integers(0, 8, (100, d))
    ours, theirs = (
        kind(kernel="tophat", bandwidth=h).fit(rows).score_samples(rows)
        for kind in (KernelDensity, neighbors.KernelDensity)
    )
    assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.parametrize("rule", ["scott", "silverman", "auto"])
@pytest.mark.parametrize("d", [1, 2])
def test_selectors_follow_the_scale(rng, rule, d):
    rows = rng.normal(size=(200, d))
    small, large = (KernelDensity(bandwidth=rule).fit(a * rows).bandwidth_ for a in (1, 1000))
    assert_allclose(large, 1000 * small, rtol=1e-3)


def test_bounds_reach_the_fit(rng):
    rows = rng.exponential(size=(500, 1))
    model = KernelDensity(bandwidth="auto", bounds=(0, None)).fit(rows)
    expected = ev.KDE(rows, bounds=(0, None)).logpdf([-1, 0, 1])
    assert_array_equal(model.score_samples([[-1], [0], [1]]), expected)
    assert model.sample(200, random_state=0).min() >= 0


@pytest.mark.parametrize("kernel", KERNELS)
def test_draws_follow_the_seed_and_the_kernel(kernel):
    model = KernelDensity(kernel=kernel, bandwidth=2).fit([[7.0]])
    draws = model.sample(20_000, random_state=1)
    for seed in (int, np.random.RandomState, np.random.default_rng):
        assert_array_equal(model.sample(9, seed(1)), model.sample(9, seed(1)))
    squares = (draws[:, 0] - 7) ** 2
    assert abs(squares.mean() - model.kde_.var()) < 4 * squares.std() / np.sqrt(len(squares))


@pytest.mark.parametrize(
    ("name", "value"),
    [("kernel", "cosine"), ("kernel", "exponential"), ("metric", "haversine"),
     ("algorithm", "fast"), ("metric_params", {"p": 1}), ("atol", -1),
     ("bandwidth", 0), ("leaf_size", 0)],
)  # fmt: skip
def test_what_is_not_supported_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name) as error:
        KernelDensity(**{name: value}).fit([[1.0], [2.0]])
    assert str(value) in str(error.value)


def test_feature_names_are_kept_and_checked(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "b"])
    model = KernelDensity().fit(frame)
    assert model.kde_.names == ("a", "b")
    with pytest.raises(ValueError, match="same order"):
        model.score_samples(frame[["b", "a"]])
    assert not hasattr(model.fit(frame.to_numpy()), "feature_names_in_")
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.ma.masked_greater(frame.to_numpy(), 1))


def test_one_isolated_row_does_not_decide_a_search(rng):
    rows = rng.standard_t(3, size=(2000, 1))
    grid = {"bandwidth": np.geomspace(0.1, 12, 15)}
    search = GridSearchCV(KernelDensity(kernel="epanechnikov"), grid, scoring=robust_score).fit(
        rows
    )
    assert 0.4 < search.best_params_["bandwidth"] < 1.3
    assert search.best_estimator_.score([[1e4]]) == -np.inf


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pipeline_is_searched_in_worker_processes(rng):
    rows = rng.normal(size=(300, 2)) * [1, 1000]
    pipeline = make_pipeline(StandardScaler(), KernelDensity(kernel="linear"))
    grid = {"kerneldensity__bandwidth": [0.05, 1, 20]}
    serial = GridSearchCV(pipeline, grid, scoring=robust_score).fit(rows)
    with joblib.parallel_config("multiprocessing"):
        spread = GridSearchCV(pipeline, grid, scoring=robust_score, n_jobs=2).fit(rows)
    assert spread.best_params_ == {"kerneldensity__bandwidth": 1}
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (serial, spread)))


def test_a_few_wide_rows_are_not_taken_for_a_transposed_array(rng):
    rows = rng.normal(size=(10, 64))
    fitted = pickle.loads(pickle.dumps(KernelDensity(bandwidth=50).fit(rows)))
    squares = np.square(rows[0] - rows).sum(axis=1)
    expected = np.log(np.exp(-squares / 5000).mean()) - 32 * np.log(2 * np.pi * 2500)
    assert fitted.score(rows[:1]) == pytest.approx(expected)
