import pickle

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

import evidens as ev
from evidens.sampling.circulant import Circulant
from evidens.sampling.priors import as_prior

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5, "squared_exponential": None}


def correlation(name, distances):
    """The Matern family from its Bessel form."""
    if (nu := SMOOTHNESS[name]) is None:
        return np.exp(-(distances**2) / 2)
    x = np.sqrt(2 * nu) * np.maximum(distances, 1e-14)
    return 2 ** (1 - nu) / special.gamma(nu) * x**nu * special.kv(nu, x)


def check_covariance(prior, name, points, scale):
    """Some rows of T T', through the transform that the chains use."""
    rows = [0, len(points) // 3, len(points) - 1]
    units = np.zeros((3, len(points)))
    units[range(3), rows] = 1
    covariance = prior.transform(prior.transform.adjoint(units)) - prior.mean
    scaled = points.reshape(len(points), -1) / scale
    expected = prior.variance * correlation(name, cdist(scaled[rows], scaled))
    np.testing.assert_allclose(covariance, expected, rtol=0, atol=1e-8 * prior.variance)


@pytest.mark.parametrize("name", SMOOTHNESS)
@pytest.mark.parametrize(("size", "scale"), [(50, 0.3), (3001, 0.02), (3001, 1.0), (9000, 300.0)])
def test_a_process_has_its_covariance(name, size, scale):
    points = np.linspace(0, 1, size)
    prior = ev.GaussianProcessPrior(points, name, scale, variance=2.5, mean=points)
    check_covariance(prior, name, points, scale)


def test_a_shuffled_grid_with_gaps_uses_the_fft(backend, rng):
    points = rng.permutation(np.indices((50, 41)).reshape(2, -1).T * [0.1, 3.0] + 1e3)[:1900]
    prior = ev.GaussianProcessPrior(points, "matern52", [0.4, 20.0])
    assert isinstance(prior.transform, Circulant)
    check_covariance(prior, "matern52", points, np.array([0.4, 20.0]))


def test_scattered_and_repeated_points_have_their_covariance(rng):
    points = np.repeat(rng.normal(size=(30, 3)), 2, axis=0)
    check_covariance(ev.GaussianProcessPrior(points), "matern32", points, 1.0)


def test_many_scattered_points_have_their_covariance(rng):
    points = rng.uniform(0, 30, (2100, 2))
    check_covariance(ev.GaussianProcessPrior(points, "matern12"), "matern12", points, 1.0)


def test_a_long_length_scale_on_a_plane_and_float32_points_use_the_fft():
    plane = ev.GaussianProcessPrior((np.linspace(0, 1, 45),) * 2)
    check_covariance(plane, "matern32", plane.points, 1.0)
    line = ev.GaussianProcessPrior(np.linspace(0, 1, 20_000, dtype=np.float32), "matern12")
    assert isinstance(plane.transform, Circulant)
    assert isinstance(line.transform, Circulant)


def test_a_tuple_of_axes_is_their_grid():
    prior = ev.GaussianProcessPrior(([0, 1], [5, 6, 7]))
    assert prior.points.tolist() == [[0, 5], [0, 6], [0, 7], [1, 5], [1, 6], [1, 7]]


def test_a_hundred_thousand_unknowns_are_sampled(short_run):
    prior = ev.GaussianProcessPrior(np.linspace(0, 1, 100_000), length_scale=0.05)
    pick = np.zeros((1, 100_000))
    pick[0, 40_000] = 1
    like = ev.likelihoods.LinearGaussian(pick, [2.0], 1e-3)
    chains = short_run(like, prior, chains=2, draws=5, warmup=2, keep=[40_000, 90_000])
    assert np.abs(chains.draws[..., 0] - 2).max() < 5e-3
    assert chains.draws[..., 1].std() > 0.3


@pytest.mark.parametrize(
    ("arguments", "cov"),
    [
        ({}, np.eye(2)),
        ({"std": 3}, 9 * np.eye(2)),
        ({"cov": 3}, 3 * np.eye(2)),
        ({"cov": [1, 4]}, np.diag([1, 4])),
        ({"cov": [[1e-12, 0.5], [0.5, 1e12]]}, [[1e-12, 0.5], [0.5, 1e12]]),
        ({"cov": [[1, 2], [2, 4]]}, [[1, 2], [2, 4]]),
    ],
)
def test_each_form_of_gaussian_has_its_moments(backend, assert_mean, arguments, cov):
    prior = ev.GaussianPrior([3, -1], **arguments)
    np.testing.assert_allclose(prior.cov, cov)
    centred = prior.sample(4000, rng=0)[None] - [3, -1]
    assert_mean(centred, 0)
    assert_mean(centred[..., None] * centred[..., None, :], np.array(cov))


DISTRIBUTIONS = [
    stats.norm(3, 2),
    stats.uniform(-1, 3),
    stats.gamma(0.01),
    stats.beta(0.5, 4),
    stats.cauchy(),
    stats.lognorm(3),
    stats.triang(0.3),
    stats.laplace(1e6),
    stats.invgamma(3, scale=1.8e5),
]


def test_normal_scores_map_to_scipy_quantiles(backend, rng):
    scores = np.r_[rng.uniform(-6, 6, 1000), 0, -12, 12]

    def quantile(distribution, z):
        tail = special.ndtr(-np.abs(z))
        return np.where(z < 0, distribution.ppf(tail), distribution.isf(tail))

    values = as_prior(DISTRIBUTIONS).transform(np.tile(scores[:, None], len(DISTRIBUTIONS)))
    slack = np.where(np.abs(scores) < 4, 1e-9, 1e-5)
    for distribution, column in zip(DISTRIBUTIONS, values.T, strict=True):
        rounding = 1e-14 * np.abs(column) + 1e-300
        assert np.all(column >= quantile(distribution, scores - slack) - rounding)
        assert np.all(column <= quantile(distribution, scores + slack) + rounding)
        low, high = distribution.support()
        assert np.all((low < column) & (column < high))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ev.GaussianPrior([0, 0], 1, std=1), ValueError, "not both"),
        (lambda: ev.GaussianPrior([0, 0], std=np.inf), ValueError, "improper"),
        (lambda: ev.GaussianPrior([0, 0], std=[1, 0]), ValueError, "std must be positive"),
        (lambda: ev.GaussianPrior([0, np.nan]), ValueError, "mean contains NaN"),
        (lambda: ev.GaussianPrior([0, 0], np.eye(3)), ValueError, r"shape \(2, 2\)"),
        (lambda: ev.GaussianPrior([0, 0], [[1, 0], [0.5, 1]]), ValueError, "symmetric"),
        (lambda: ev.GaussianPrior([0, 0], [[1, 2], [2, 1]]), ValueError, "semidefinite"),
        (lambda: ev.GaussianProcessPrior([0, 1], "rough"), ValueError, "covariance must be"),
        (lambda: ev.GaussianProcessPrior([0, 1], length_scale=0), ValueError, "length_scale"),
        (lambda: ev.GaussianProcessPrior((range(9000),) * 3), ValueError, "past the limit"),
        (lambda: as_prior([stats.uniform(0, np.inf)]), ValueError, "improper"),
        (lambda: as_prior([stats.norm(0, -1)]), ValueError, "invalid parameters"),
        (lambda: as_prior([stats.norm([0, 1])]), ValueError, "array parameters"),
        (lambda: as_prior([stats.norm(), stats.poisson(1)]), TypeError, r"prior\[1\]"),
        (lambda: as_prior(np.zeros(2)), TypeError, "prior must be"),
    ],
)
def test_bad_priors_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_far_tails_are_tabulated_as_they_are_reached(monkeypatch):
    gamma, calls = stats.gamma(2), []
    prior = as_prior([gamma])
    monkeypatch.setattr(gamma, "isf", lambda p, isf=gamma.isf: calls.append(p) or isf(p))
    scores = np.linspace(13, 13.5, 500)
    values = prior.transform(scores[:, None])[:, 0]
    assert len(calls) < 20
    np.testing.assert_allclose(values, gamma.isf(stats.norm.sf(scores)), rtol=1e-11)


def test_noisy_quantiles_are_not_refined_without_end(monkeypatch):
    kind, sizes = stats.truncnorm(0, np.inf), []
    monkeypatch.setattr(kind, "isf", lambda p, isf=kind.isf: sizes.append(len(p)) or isf(p))
    as_prior([kind])
    assert sum(sizes) < 2000


def test_a_multivariate_normal_and_an_array_of_distributions_are_priors():
    prior = as_prior(stats.multivariate_normal([1, 2], [[4, 1], [1, 9]]))
    np.testing.assert_allclose([prior.mean, prior.std], [[1, 2], [2, 3]])
    assert as_prior(np.repeat(stats.expon(), 3)).dim == 3


@pytest.mark.parametrize(("score", "lost"), [(5.0, False), (8.25, True), (20.0, True)])
def test_scores_past_the_reach_of_the_default_isf_are_noticed(score, lost):
    class Exponential(stats.rv_continuous):
        def _ppf(self, p):
            return -np.log1p(-p)

    assert as_prior([Exponential(a=0)()]).transform.out_of_reach(np.array([[score]])) == lost


@pytest.mark.skipif(not hasattr(stats, "make_distribution"), reason="needs SciPy 1.15")
def test_scipys_newer_objects_act_as_the_frozen_ones(backend, short_run, tmp_path):
    gamma = stats.make_distribution(stats.gamma)(a=2)
    newer = [stats.Normal(mu=1, sigma=2), stats.Uniform(a=1, b=4), 3 * gamma]
    newer += [stats.exp(stats.Normal()), stats.truncate(stats.Normal(), lb=0)]
    frozen = [stats.norm(1, 2), stats.uniform(1, 3), stats.gamma(2, scale=3)]
    frozen += [stats.lognorm(1), stats.halfnorm()]
    options = {"proposal": "prior", "initial": [2] * 5}
    chains, expected = (short_run(lambda x: -x @ x, prior, **options) for prior in (newer, frozen))
    np.testing.assert_allclose(chains.draws, expected.draws, rtol=1e-7)
    assert chains.marginal(2).pdf(-0.01) == 0
    assert chains.prior.marginal(2).logsf([1]) == pytest.approx(frozen[2].logsf(1))
    assert "3.0*Gamma(a=2.0)" in repr(chains.prior)
    chains.save(tmp_path / "chains.npz")
    for copy in (pickle.loads(pickle.dumps(chains)), ev.load(tmp_path / "chains.npz")):
        assert copy.extend(2, lambda x: -x @ x, prior=newer).draws.shape[1] == 22
    assert as_prior(stats.Mixture([stats.Normal(), stats.Normal(mu=5, sigma=1)])).dim == 1
    with pytest.raises(ValueError, match="array parameters"):
        as_prior([stats.Normal() + np.arange(2)])
    if hasattr(stats, "Binomial"):
        with pytest.raises(TypeError, match="continuous"):
            as_prior([stats.Binomial(n=3, p=0.5)])
