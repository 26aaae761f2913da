import numpy as np
import pytest
from scipy import integrate, signal, stats

import evidens as ev
from evidens._support.backend import primitives
from evidens.models import Coalescent


def convolved(sample_size, theta, most_sites):
    """The distribution of sites as a convolution of geometric counts."""
    pmf = np.eye(1, most_sites + 1)[0]
    for j in range(1, sample_size):
        pmf = signal.lfilter([j / (j + theta)], [1, -theta / (j + theta)], pmf)
    return pmf


@pytest.mark.parametrize("sample_size", [2, 3, 10, 1000])
@pytest.mark.parametrize("theta", [1e-3, 0.7, 40])
def test_likelihood_is_the_convolution(sample_size, theta, backend):
    expected = np.log(convolved(sample_size, theta, 80))[::4]
    ours = Coalescent(sample_size).log_likelihood(theta, np.arange(0, 81, 4))
    assert ours == pytest.approx(expected, rel=1e-11, abs=1e-11)


def test_likelihood_holds_for_ten_thousand_sites(backend):
    model = Coalescent(1000)
    for theta in (100, 1300, 5000):
        expected = np.log(convolved(1000, theta, 10_000)[-1])
        assert model.log_likelihood(theta, 10_000) == pytest.approx(expected, abs=1e-9)
    assert np.isfinite(model.log_likelihood([1e-200, 1e-6, 1e9, 1e200], 10_000)).all()


@pytest.mark.parametrize("sample_size", [2, 50, 10**7])
def test_both_backends_agree_on_extreme_likelihoods(sample_size):
    arguments = np.array([[1e-200], [1e-3], [1e9], [1e200]]), [0, 1, 10**9]
    with ev.config(backend="reference"):
        expected = Coalescent(sample_size).log_likelihood(*arguments)
    found = Coalescent(sample_size).log_likelihood(*arguments)
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)


def test_no_sites_means_no_mutation(backend):
    model = Coalescent(20)
    assert model.maximum_likelihood(0) == model.watterson(0) == 0
    assert model.log_likelihood(0, [0, 1]).tolist() == [0, -np.inf]


@pytest.mark.parametrize(("sample_size", "sites"), [(2, 7), (10, 1), (25, 30), (1000, 10_000)])
def test_maximum_likelihood_is_the_peak(sample_size, sites, backend):
    model = Coalescent(sample_size)
    theta = model.maximum_likelihood(sites) * np.array([0.9999, 1, 1.0001])
    assert np.argmax(model.log_likelihood(theta, sites)) == 1
    assert model.watterson(sites) == pytest.approx(
        sites / sum(1 / j for j in range(1, sample_size))
    )


def test_sites_agree_with_msprime():
    msprime = pytest.importorskip("msprime")
    # A haploid population of size 1 has our time scale, with theta twice the mutation rate.
    trees = msprime.sim_ancestry(8, ploidy=1, num_replicates=800, random_seed=1)
    sites = [
        msprime.sim_mutations(tree, rate=1.5, discrete_genome=False, random_seed=seed).num_sites
        for seed, tree in enumerate(trees, 1)
    ]
    expected = np.exp(Coalescent(8).log_likelihood(3, np.arange(18)))
    counts = np.bincount(np.minimum(sites, 18))
    assert stats.chisquare(counts, 800 * np.r_[expected, 1 - expected.sum()]).pvalue > 1e-3


@pytest.mark.parametrize(("sample_size", "sites"), [(2, 3), (12, 0), (12, 9), (5, 300)])
def test_draws_follow_the_exact_posterior(sample_size, sites, backend):
    model, prior = Coalescent(sample_size), stats.uniform(0, 20 + sites)
    fit = model.sample_posterior(sites, prior, 20_000, rng=1)
    grid = prior.ppf(np.linspace(0, 1, 801) ** 2)
    joint = np.exp(model.log_likelihood(grid, sites)) * prior.pdf(grid)
    mass = integrate.cumulative_trapezoid(joint, grid, initial=0)
    assert abs(fit.log_evidence - np.log(mass[-1])) < 3.5 * fit.error < 0.03
    assert stats.kstest(fit.theta, lambda t: np.interp(t, grid, mass / mass[-1])).pvalue > 1e-3


@pytest.mark.parametrize(
    ("drawn_in_core", "drawn_by_scipy"),
    [
        (stats.expon(1, scale=3), stats.gamma(1, 1, 3)),
        (stats.uniform(2, 5), stats.beta(1, 1, 2, 5)),
    ],
)
def test_a_prior_gives_the_same_posterior_under_either_name(drawn_in_core, drawn_by_scipy, backend):
    first, second = (
        Coalescent(6).sample_posterior(7, prior, 5000, rng=seed)
        for seed, prior in enumerate((drawn_in_core, drawn_by_scipy))
    )
    assert stats.ks_2samp(first.theta, second.theta).pvalue > 1e-3
    assert abs(first.log_evidence - second.log_evidence) < 3.5 * np.hypot(first.error, second.error)


def test_times_without_sites_have_their_known_rates(isa):
    # With theta fixed and no sites, t_j is exponential with rate j (j - 1 + theta) / 2.
    fit = Coalescent(8).sample_posterior(0, stats.uniform(1, 1e-9), 20_001, rng=2)
    scaled = fit.times * np.arange(2, 9) ** 2 / 2
    assert min(stats.kstest(column, "expon").pvalue for column in scaled.T) > 1e-3
    assert np.abs(np.corrcoef(scaled.T) - np.eye(7)).max() < 4 / np.sqrt(20_001)


@pytest.mark.parametrize("sample_size", [2, 4, 11, 3000])
def test_times_add_up_to_their_length(sample_size, backend, isa):
    lengths = np.array([1e-12, 0.3, 2, 9, 45])
    times = primitives("models").epoch_times(lengths, sample_size, 3)
    assert (times > 0).all()
    assert times @ np.arange(2, sample_size + 1) / 2 == pytest.approx(lengths, rel=1e-12)


def test_both_backends_share_the_length_among_epochs_alike():
    def first_epochs(backend):
        with ev.config(backend=backend):
            return primitives("models").epoch_times(np.full(5000, 2.0), 6, 4)[:, 0]

    assert stats.ks_2samp(first_epochs("compiled"), first_epochs("reference")).pvalue > 1e-3


def test_draws_do_not_depend_on_threads():
    def times(threads):
        with ev.config(threads=threads):
            return Coalescent(30).sample_posterior(12, stats.gamma(2, scale=3), 30_000, rng=5).times

    assert np.array_equal(times(1), times(3))


@pytest.mark.parametrize("method", ["importance", "density"])
@pytest.mark.parametrize("prior", [stats.uniform(0, 15), stats.expon(scale=4)])
def test_rebuilt_curves_match_the_exact_one(method, prior):
    model, points = Coalescent(15), np.linspace(1.5, 8, 14)
    curve = model.sample_posterior(10, prior, 50_000, rng=6).likelihood_curve(points, method)
    assert (abs(curve.log_likelihood - model.log_likelihood(points, 10)) < 4 * curve.error).all()
    assert curve.error.max() < 0.05
    assert curve.maximum() == pytest.approx(model.maximum_likelihood(10), abs=0.5)


def test_a_prior_that_rules_out_the_data_is_an_error(monkeypatch):
    monkeypatch.setattr("evidens.models.coalescent.MAX_PROPOSALS", 10**8)
    with pytest.raises(ValueError, match="too little mass near theta"):
        Coalescent(10).sample_posterior(500, stats.uniform(0, 1), 1, rng=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Coalescent(1), "sample_size must be at least 2"),
        (lambda: Coalescent(5).log_likelihood(-1, 2), "theta must not be negative"),
        (lambda: Coalescent(5).watterson(2.5), "sites must be whole"),
        (lambda: Coalescent(5).sample_posterior(2, stats.norm(3), 10), "no mass below 0"),
        (lambda: Coalescent(1000).sample_posterior(2, stats.expon(), 10**9), "past the limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
