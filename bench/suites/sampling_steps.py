"""Textbook pCN steps per second, against the same loop in Numba, JAX and NumPy."""

from dataclasses import replace
from functools import partial

import numba
import numpy as np

import evidens as ev

from .. import sweep
from ..harness import Row, best_time
from .sampling_calls import quietly

BETA = 0.2
textbook = partial(quietly, proposal="prior", beta=BETA, warmup=0)
#: Rows of the design, parameters, and steps over all chains.
MODELS = ((8, 8, 640_000), (32, 128, 64_000), (64, 1024, 6_400))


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
    def loop(matrix, observed, generators, thin, draws):
        chains, length, dim = draws.shape
        keep, accepted = np.sqrt(1 - BETA**2), np.zeros(chains)
        for chain in numba.prange(chains):
            rng = generators[np.int64(chain)]
            current, proposed, count = rng.standard_normal(dim), np.empty(dim), 0
            value = log_likelihood(current, matrix, observed)
            for draw in range(length):
                for _ in range(thin):
                    for j in range(dim):
                        proposed[j] = keep * current[j] + BETA * rng.standard_normal()
                    new = log_likelihood(proposed, matrix, observed)
                    if new >= value or rng.standard_exponential() > value - new:
                        current, proposed, value, count = proposed, current, new, count + 1
                for j in range(dim):
                    draws[chain, draw, j] = current[j]
            accepted[chain] = count
        return draws, accepted.mean() / (length * thin)

    def prepare(matrix, observed, chains, draws, thin):
        # NumPy asks for huge pages, which Numba's own allocator does not.
        generators, shape = streams(chains), (chains, draws, matrix.shape[1])
        return lambda: loop(matrix, observed, generators, thin, np.empty(shape))

    return prepare


def jax_sampler(matrix, observed, chains, draws, thin):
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

    def draw(state, randoms):
        state, rates = jax.lax.scan(step, state, randoms)
        return state, (state[0], rates.mean())

    @jax.jit
    def run(key):
        keys = jax.random.split(key, 3)
        points = jax.random.normal(keys[0], shape)
        noise = jax.random.normal(keys[1], (draws, thin, *shape))
        allowances = jax.random.exponential(keys[2], (draws, thin, chains))
        kept, rates = jax.lax.scan(draw, (points, log_likelihood(points)), (noise, allowances))[1]
        return kept, rates.mean()

    return lambda: jax.block_until_ready(run(jax.random.key(0)))


def numpy_sampler(log_likelihood, dim, chains, draws):
    """All chains in each NumPy call, with the random numbers drawn beforehand."""
    rng, kept, accepted = np.random.default_rng(0), np.empty((draws, chains, dim)), 0
    noise = BETA * rng.standard_normal((draws, chains, dim))
    allowances, keep = rng.standard_exponential((draws, chains)), np.sqrt(1 - BETA**2)
    points = rng.standard_normal((chains, dim))
    values = log_likelihood(points)
    for draw in range(draws):
        proposed = keep * points + noise[draw]
        new = log_likelihood(proposed)
        accept = values - new < allowances[draw]
        kept[draw] = points = np.where(accept[:, None], proposed, points)
        values, accepted = np.where(accept, new, values), accepted + np.count_nonzero(accept)
    return kept, accepted / (chains * draws)


def compare(work, like, dim, shape, peers, **options):
    """One row for each peer. Equal acceptance rates show that all run the same chain."""
    chains, draws, thin = shape
    prior, steps = ev.GaussianPrior(np.zeros(dim)), chains * draws * thin
    ours = partial(textbook, like, prior, chains=chains, draws=draws, thin=thin, **options)
    rate, speed = ours().acceptance_rate, steps / best_time(ours, 0.15)
    work = f"pCN steps, {work}, chains={chains}, thin={thin}"
    for name, peer in peers.items():
        assert abs(peer()[1] - rate) < 0.02 + 3 / steps**0.5, (work, name)
        theirs = steps / best_time(peer, 0.05)
        yield Row(work, speed, name, theirs, "steps/s", higher_is_better=True)


def linear_model(size, dim):
    rng = np.random.default_rng(dim)
    matrix, observed = rng.normal(size=(size, dim)) / dim**0.5, rng.normal(size=size)
    return matrix, observed, ev.likelihoods.LinearGaussian(matrix, observed, 1.0)


def linear_rows(loop, size, dim, steps):
    """Every step stored, and 100 draws a chain, for 1 to 64 chains."""
    (matrix, observed, like), work = linear_model(size, dim), f"linear {size} x {dim}"
    shape = (16, 100, steps // 640)
    peers = {"Numba": loop(matrix, observed, *shape)}
    yield replace(*compare(work, like, dim, shape, peers), target=4.0)
    against_jax = []
    for is_thinned in (False, True):
        found = []
        for chains in (1, 2, 4, 16, 64):
            length = steps // max(chains, 2)
            draws = min(100, length // 10) if is_thinned else length
            shape = (chains, draws, length // draws)
            peers = {"Numba": loop(matrix, observed, *shape)}
            found += compare(work, like, dim, shape, peers)
            if chains in ((16,) if is_thinned else (1, 64)):  # JAX is slow, so it gets fewer steps
                shape = (chains, max(draws // 4, 2), shape[2])
                peers = {"JAX scan": jax_sampler(matrix, observed, *shape)}
                against_jax += compare(work, like, dim, shape, peers)
        yield sweep.worst(found)
    yield sweep.worst(against_jax)


def compiled_rows():
    loop, like, found = numba_sampler(coupled_log_likelihood), ev.likelihoods.Compiled(coupled), []
    for shape in ((16, 100, 40), (16, 4000, 1), (1, 30_000, 1), (64, 1000, 1)):
        peers = {"Numba": loop(np.empty((0, 128)), np.empty(0), *shape)}
        found += compare("`Compiled`, 128 dimensions", like, 128, shape, peers)
    return sweep.worst(found)


def python_rows():
    """The same cheap function on both sides, so the ratio is bounded by its share of the time."""

    def on_all(points):
        return -0.5 * np.square(points - 1).sum(axis=1)

    def on_one(point):
        return -0.5 * (point @ point)

    def on_each(points):
        return np.array([on_one(point) for point in points])

    for work, like, theirs in (("vectorised", on_all, on_all), ("Python", on_one, on_each)):
        found = []
        for chains in (1, 8, 64):
            peers = {"NumPy loop": partial(numpy_sampler, theirs, 8, chains, 1000)}
            options = {"vectorized": like is on_all}
            found += compare(f"{work} likelihood", like, 8, (chains, 1000, 1), peers, **options)
        yield sweep.worst(found)


def short_run(loop, draws):
    matrix, observed, like = linear_model(8, 8)
    peers = {"Numba": loop(matrix, observed, 8, draws, 1)}
    (row,) = compare(f"linear 8 x 8, {draws:,} draws", like, 8, (8, draws, 1), peers)
    return replace(row, note="ours includes checks, set-up and the test of convergence")


def rows():
    loop = numba_sampler(linear_log_likelihood)
    for model in MODELS:
        yield from linear_rows(loop, *model)
    yield from (short_run(loop, draws) for draws in (20, 1000))
    yield compiled_rows()
    yield from python_rows()
