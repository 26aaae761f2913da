"""Textbook pCN steps per second, against the same loop in Numba and in JAX."""

import warnings
from functools import partial

import numba
import numpy as np

import evidens as ev

from ..harness import Row, best_time

BETA = 0.2
DRAWS = 100


@numba.njit(fastmath=True, inline="always")
def linear_log_likelihood(point, matrix, observed):
    total = 0.0
    for i in range(matrix.shape[0]):
        residual = -observed[i]
        for j in range(matrix.shape[1]):
            residual += matrix[i, j] * point[j]
        total += residual * residual
    return -0.5 * total


@numba.cfunc("float64(CPointer(float64), int64, voidptr)", fastmath=True)
def coupled(point, dim, data):
    """A cheap likelihood, so that the sampler's own cost shows: noisy neighbouring differences."""
    total = 0.0
    for i in range(1, dim):
        total += (point[i] - point[i - 1] - 0.5) ** 2
    return -0.125 * total


coupled_pointer = coupled.ctypes


@numba.njit(inline="always")
def coupled_log_likelihood(point, matrix, observed):
    return coupled_pointer(point.ctypes, point.size, 0)


def streams(chains):
    """A generator for each chain. Their ziggurat is several times faster than `np.random.randn`."""
    return numba.typed.List(np.random.default_rng(0).spawn(chains))


def numba_sampler(log_likelihood):
    """Chains in a prange loop that allocates nothing per step and swaps buffers on acceptance."""

    @numba.njit(parallel=True, fastmath=True)
    def run(matrix, observed, generators, thin):
        chains, dim, keep = len(generators), matrix.shape[1], np.sqrt(1 - BETA**2)
        draws, accepted = np.empty((chains, DRAWS, dim)), np.zeros(chains)
        for chain in numba.prange(chains):
            rng = generators[np.int64(chain)]
            current, proposed, count = rng.standard_normal(dim), np.empty(dim), 0
            value = log_likelihood(current, matrix, observed)
            for draw in range(DRAWS):
                for _ in range(thin):
                    for j in range(dim):
                        proposed[j] = keep * current[j] + BETA * rng.standard_normal()
                    new = log_likelihood(proposed, matrix, observed)
                    if new >= value or rng.standard_exponential() > value - new:
                        current, proposed, value, count = proposed, current, new, count + 1
                draws[chain, draw] = current
            accepted[chain] = count
        return draws, accepted.mean() / (DRAWS * thin)

    return run


def jax_sampler(matrix, observed, chains, thin):
    """All chains in one jitted scan, in float64."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    shape = (chains, matrix.shape[1])

    def log_likelihood(points):
        return -0.5 * jnp.square(points @ matrix.T - observed).sum(axis=1)

    def step(state, randoms):
        (points, values), (noise, allowance) = state, randoms
        proposed = np.sqrt(1 - BETA**2) * points + BETA * noise
        new = log_likelihood(proposed)
        accept = new - values > -allowance
        state = jnp.where(accept[:, None], proposed, points), jnp.where(accept, new, values)
        return state, accept.mean()

    def draw(state, key):
        first, second = jax.random.split(key)
        noise = jax.random.normal(first, (thin, *shape))
        state, rates = jax.lax.scan(
            step, state, (noise, jax.random.exponential(second, (thin, chains)))
        )
        return state, (state[0], rates.mean())

    @jax.jit
    def run(key):
        points = jax.random.normal(key, shape)
        keys = jax.random.split(jax.random.fold_in(key, 1), DRAWS)
        draws, rates = jax.lax.scan(draw, (points, log_likelihood(points)), keys)[1]
        return draws, rates.mean()

    return lambda: jax.block_until_ready(run(jax.random.key(0)))


def compare(work, like, dim, chains, thin, peers, target):
    """One row for each peer. Equal acceptance rates show that all run the same chain."""
    prior = ev.GaussianPrior(np.zeros(dim))
    options = {"proposal": "prior", "beta": BETA, "warmup": 0, "draws": DRAWS, "rng": 0}

    def ours():
        with warnings.catch_warnings(action="ignore", category=ev.ConvergenceWarning):
            return ev.sample_pcn(like, prior, chains=chains, thin=thin, **options)

    steps, rate = chains * DRAWS * thin, ours().acceptance_rate
    speed = steps / best_time(ours)
    for name, peer in peers.items():
        assert abs(peer()[1] - rate) < 0.03, (work, name)
        theirs = steps / best_time(peer, budget=0)
        goal = target if name == "Numba" else 2.0
        yield Row(f"{work}, {chains} chains", speed, name, theirs, "steps/s", goal, True)


def thread_gain(like, dim):
    def seconds(threads):
        with ev.config(threads=threads):
            return best_time(lambda: ev.sample_pcn(like, prior, thin=10, rng=0))

    prior = ev.GaussianPrior(np.zeros(dim))
    return Row(
        "sample_pcn, logistic 500 x 10, two threads",
        seconds(2),
        "one thread",
        seconds(1),
        target=1.7,
    )


def rows():
    rng, linear = np.random.default_rng(0), numba_sampler(linear_log_likelihood)
    for size, dim, steps in ((8, 8, 1_600_000), (32, 128, 160_000), (64, 1024, 16_000)):
        matrix, observed = rng.normal(size=(size, dim)) / dim**0.5, rng.normal(size=size)
        like = ev.likelihoods.LinearGaussian(matrix, observed, 1.0)
        for chains in (16, 1, 4, 64):
            thin = -(-steps // max(chains, 2) // DRAWS)
            peers = {"Numba": partial(linear, matrix, observed, streams(chains), thin)}
            if chains == 16:
                peers["JAX scan"] = jax_sampler(matrix, observed, chains, thin)
            work, target = f"pCN steps, linear {size} x {dim}", 4.0 if chains == 16 else 2.0
            yield from compare(work, like, dim, chains, thin, peers, target)
    loop = numba_sampler(coupled_log_likelihood)
    peers = {"Numba": partial(loop, np.empty((0, 128)), np.empty(0), streams(16), 100)}
    like = ev.likelihoods.Compiled(coupled)
    yield from compare("pCN steps, Compiled, 128 dimensions", like, 128, 16, 100, peers, 2.0)
    yield thread_gain(
        ev.likelihoods.Logistic(rng.normal(size=(500, 10)), rng.random(500) < 0.5), 10
    )
