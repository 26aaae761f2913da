"""Effective draws per second at the defaults: the smallest bulk ESS over the parameters.

evidens is timed for the whole call, fitting and warm-up included. NUTS is timed after compiling
and adapting, with one chain on each of two threads.
"""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from scipy.spatial.distance import cdist
from tqdm import tqdm

import evidens as ev

from .. import evidence_problems
from ..harness import Row, best_time

PINES = Path(__file__).parents[3] / "shared" / "reference" / "data" / "finpines_counts_30.csv"


def smallest_ess(draws):
    return float(np.nanmin(array_stats.ess(np.asarray(draws), chain_axis=0, draw_axis=1)))


def our_rate(like, prior):
    """The rate, and the chains."""
    chains = ev.sample_pcn(like, prior, rng=0)
    assert chains.converged
    return smallest_ess(chains.draws) / best_time(lambda: ev.sample_pcn(like, prior, rng=0)), chains


def nuts(log_density, dim, warmup, draws):
    """Two chains of BlackJAX's NUTS after window adaptation, and the seconds they took."""
    import blackjax
    import jax

    adaptation = blackjax.window_adaptation(blackjax.nuts, log_density)
    (state, settings), _ = adaptation.run(jax.random.key(0), np.zeros(dim), num_steps=warmup)
    step = blackjax.nuts(log_density, **settings).step

    def advance(state, key):
        state, _ = step(key, state)
        return state, state.position

    def chain(key):
        return jax.lax.scan(advance, state, jax.random.split(key, draws))[1]

    keys = [jax.random.key(1), jax.random.key(2)]
    compiled = jax.jit(chain).lower(keys[0]).compile()
    with ThreadPoolExecutor(2) as pool:
        start = time.perf_counter()
        chains = list(pool.map(lambda key: np.asarray(compiled(key)), keys))
        return np.array(chains), time.perf_counter() - start


def against_nuts(work, like, prior, draws, seconds, target, note=""):
    rate, chains = our_rate(like, prior)
    size = smallest_ess(draws)
    error = draws.std(axis=(0, 1)) * np.sqrt(1 / size + 1 / chains.ess())
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - chains.draws.mean(axis=(0, 1))) < 5 * error)
    return Row(work, rate, "BlackJAX NUTS", size / seconds, "ESS/s", target, True, note)


def pima():
    import jax

    design, outcomes, prior, _ = evidence_problems.pima()
    signed = design * (2 * outcomes - 1)[:, None]
    theirs = nuts(lambda x: jax.nn.log_sigmoid(signed @ x).sum() - x @ x / 200, 5, 500, 4000)
    return against_nuts("Pima", ev.likelihoods.Logistic(design, outcomes), prior, *theirs, 10.0)


def pines():
    import jax
    import jax.numpy as jnp

    points = np.indices((30, 30)).reshape(2, -1).T
    prior = ev.GaussianProcessPrior(points, "matern12", 30 / 33, 1.91, np.log(126) - 1.91 / 2)
    if PINES.exists():
        counts, note = np.loadtxt(PINES, delimiter=",", skiprows=1)[:, 2], ""
    else:
        counts = np.random.default_rng(0).poisson(np.exp(prior.sample(1, rng=1)[0]) / 900)
        note = "counts simulated from the model"
    precision = jnp.linalg.inv(1.91 * np.exp(-cdist(points, points) * 33 / 30))

    def log_density(offsets):
        # Written so that value and gradient share one product with the matrix.
        pull = jax.lax.stop_gradient(precision @ offsets)
        quadratic = (offsets - jax.lax.stop_gradient(offsets) / 2) @ pull
        return counts @ offsets - jnp.exp(prior.mean + offsets).sum() / 900 - quadratic

    offsets, seconds = nuts(log_density, 900, 300, 500)
    like = ev.likelihoods.Poisson(None, counts, offset=-np.log(900))
    return against_nuts(
        "Pines, 900 unknowns", like, prior, prior.mean + offsets, seconds, 2.0, note
    )


def cuqi_draws(blur, observed, noise, covariance):
    import cuqi

    cuqi.experimental.mcmc._sampler.tqdm = partial(tqdm, disable=True)  # it has no switch
    x = cuqi.distribution.Gaussian(np.zeros(len(blur)), cov=covariance, name="x")
    y = cuqi.distribution.Gaussian(cuqi.model.LinearModel(blur)(x), cov=noise**2, name="y")
    posterior = cuqi.distribution.JointDistribution(x, y)(y=observed)
    start = (
        covariance
        @ blur.T
        @ np.linalg.solve(blur @ covariance @ blur.T + noise**2 * np.eye(len(blur)), observed)
    )
    sampler = cuqi.experimental.mcmc.PCN(posterior, scale=0.005, initial_point=start).warmup(1000)
    began = time.perf_counter()
    sampler.sample(4000)
    return sampler.get_samples().samples.T[None, 1000:], time.perf_counter() - began


def minipcn_draws(blur, observed, noise, prior):
    """Its t-pCN is fitted to the starting points, here 512 draws of the prior."""
    import minipcn

    factor = np.linalg.cholesky(prior)
    forward, rng = blur @ factor / noise, np.random.default_rng(0)

    def log_density(white):
        residuals = white @ forward.T - observed / noise
        return -0.5 * (np.square(residuals).sum(axis=1) + np.square(white).sum(axis=1))

    sampler = minipcn.Sampler(log_density, "tpcn", len(blur))
    began = time.perf_counter()
    white, _ = sampler.sample(rng.normal(size=(512, len(blur))), 200, rng=rng, verbose=False)
    seconds = time.perf_counter() - began
    return np.swapaxes(white[100:], 0, 1) @ factor.T, seconds / 2


def deconvolution():
    points, noise = np.linspace(0, 1, 128), 0.01
    blur = np.exp(-0.5 * ((points[:, None] - points) / 0.03) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    prior = ev.GaussianProcessPrior(points, "matern32", length_scale=0.2)
    distances = np.sqrt(3) * np.abs(points[:, None] - points) / 0.2
    covariance = (1 + distances) * np.exp(-distances)
    observed = blur @ prior.sample(1, rng=0)[0] + noise * np.random.default_rng(1).normal(size=128)
    gain = np.linalg.solve(blur @ covariance @ blur.T + noise**2 * np.eye(128), blur @ covariance).T
    mean, variance = gain @ observed, np.diag(covariance - gain @ blur @ covariance)

    rate, chains = our_rate(ev.likelihoods.LinearGaussian(blur, observed, noise), prior)
    assert np.all((chains.draws.mean(axis=(0, 1)) - mean) ** 2 < 25 * variance / chains.ess())
    for name, peer in (("CUQIpy pCN", cuqi_draws), ("minipcn", minipcn_draws)):
        with warnings.catch_warnings(action="ignore"):
            draws, seconds = peer(blur, observed, noise, covariance)
        # ESS credits unmixed chains however wrong they are; their error says what they are worth.
        errors = np.square(draws.mean(axis=1) - mean).mean(axis=0) / len(draws)
        size = min(
            smallest_ess(draws[:64]) * max(len(draws) / 64, 1), float(min(variance / errors))
        )
        note = "ESS capped by the error against the exact mean; peer's rate doubled for two cores"
        yield Row(
            "Deconvolution, 128 points", rate, name, 2 * size / seconds, "ESS/s", 1e3, True, note
        )


def rows():
    import jax

    jax.config.update("jax_enable_x64", True)
    yield pima()
    yield pines()
    yield from deconvolution()
