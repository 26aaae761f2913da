"""Maps, likelihoods and the pCN step as their definitions, on the same streams."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.types import Floats

#: Maps and likelihoods take one point in each row.
Function = Callable[[Floats], Floats]


def diagonal_map(shift: Floats, scale: Floats) -> Function:
    return lambda rows: shift + scale * rows


@dataclass
class dense_map:
    shift: Floats
    matrix: Floats

    def __call__(self, rows: Floats) -> Floats:
        # Unlike BLAS, einsum rounds a row the same way whichever rows come with it.
        return self.shift + np.einsum("ij,nj->ni", self.matrix, np.ascontiguousarray(rows))


def low_rank_map(inner: Function, outer: Function) -> Function:
    return lambda rows: rows + outer(inner(rows))


def composed_map(first: Function, second: Function) -> Function:
    return lambda rows: second(first(rows))


def table_map(
    tables: Any, which: Sequence[int], exact: Callable[[int, Floats], Floats]
) -> Function:
    return lambda rows: np.stack([exact(k, rows[:, i]) for i, k in enumerate(which)], axis=1)


def python_map(function: Function, inputs: int, outputs: int) -> Function:
    return function


def regression_likelihood(
    term: str, size: int, counts: Floats | None, factor: float, constant: float
) -> Function:
    from scipy.special import log_expit, log_ndtr

    terms: dict[str, Function] = {
        "square": np.square,
        "log1p_square": lambda x: np.log1p(x**2),
        "log_logistic": log_expit,
        "log_normal_cdf": log_ndtr,
        "count_minus_rate": lambda x: np.multiply(np.asarray(counts), x) - np.exp(x),
    }
    return np.errstate(over="ignore")(
        lambda rows: constant + factor * terms[term](rows).sum(axis=1)
    )


def pointer_likelihood(address: int, size: int, data: int) -> Function:
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
    function = signature(address)
    return lambda rows: np.array([function(x.ctypes, size, data) for x in rows.copy("C")])


def python_likelihood(function: Function, size: int, batch: int) -> Function:
    return lambda rows: np.concatenate(
        [function(rows[i : i + batch].copy()) for i in range(0, len(rows), batch)] or [np.empty(0)]
    )


@dataclass
class Model:
    prior: Function
    design: Function | None
    folded: bool
    likelihood: Function
    refuse: Callable[[Floats, float], None]

    def __call__(self, white: Floats) -> Floats:
        point = white if self.folded else self.prior(white)
        values = self.likelihood(self.design(point) if self.design else point)
        for row in np.flatnonzero(~(values < np.inf)):
            self.refuse(self.prior(white)[row], values[row])
        return values


class Mixture:
    def __init__(
        self, shapes: Sequence[tuple[Function, Function]], components: Any, blocks: Any
    ) -> None:
        self.shapes, self.blocks = shapes, blocks
        self.frames, self.scales, self.weights, self.log_heights = map(
            np.array, zip(*components, strict=True)
        )

    def weigh(self, frames: Floats) -> tuple[Floats, Floats]:
        """log(prior / mixture) at each point, and each component's share of the mixture there."""
        squares = np.square(frames).sum(axis=2)
        parts = self.log_heights - squares[:, self.frames] / self.scales**2 / 2
        total = np.logaddexp.reduce(parts, axis=1)
        return -squares[:, 0] / 2 - total, np.exp(parts - total[:, None])

    def in_all_frames(self, points: Floats, frame: Any) -> Floats:
        """Each point, given in its own `frame`, in every frame."""
        white = points.copy()
        for k, (forward, _) in enumerate(self.shapes, start=1):
            white[frame == k] = forward(points[frame == k])
        frames = np.stack([white, *(inverse(white) for _, inverse in self.shapes)], axis=1)
        frames[np.arange(len(points)), frame] = points
        return frames


def stream_words(keys: Any, positions: Any) -> Any:
    """SplitMix64: the words at `positions` of each stream."""
    word = keys[:, None] + np.asarray(positions).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> 27)) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> 31)


def normal_pairs(words: Any) -> Floats:
    """Box-Muller: two normals from each word."""
    radius = np.sqrt(-2 * np.log(((words >> 24) + 0.5) / 2**40))
    angle = np.pi * ((((words & 0xFFFFFF) >> 1) + 0.5) / 2**23 - 0.5)
    pairs = np.stack([np.where(words & 1, -1, 1) * np.cos(angle), np.sin(angle)], axis=-1)
    return (radius[..., None] * pairs).reshape(len(words), -1)


def normals(key: int, count: int) -> Floats:
    words = stream_words(np.array([key], np.uint64), np.arange(count // 2 + 1))
    return normal_pairs(words)[0, :count]


def _propose(
    mixture: Mixture, frames: Floats, noise: Floats, word: Any, beta: float, jump_rate: float
) -> Floats:
    jump = (word & 0xFFFF) / 2**16 < jump_rate
    shares = np.where(jump, mixture.weights, mixture.weigh(frames)[1])
    component = ((word >> 16) / 2**48 >= shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    frame, size = mixture.frames[component], np.where(jump, 1.0, beta)
    points = np.sqrt(1 - size**2) * frames[np.arange(len(frames)), frame]
    return mixture.in_all_frames(points + size * mixture.scales[component, None] * noise, frame)


def _one_block(mixture: Mixture, frames: Floats, whole: Floats, number: int) -> Floats:
    """The current points, with one block of the shape's frame taken from the whole proposal."""
    size = mixture.blocks[0][0].matrix.shape[1]
    inside = np.arange(frames.shape[2]) // size == number
    points = np.where(inside, whole[:, 1], frames[:, 1])
    return mixture.in_all_frames(points, np.ones(len(points), int))


def advance(
    model: Model,
    mixture: Mixture,
    move: tuple[float, float, float, float],
    frames: Floats,
    log_likelihood: Floats,
    accepted: Any,
    keys: Any,
    step: int,
    steps: int,
    trace: tuple[Floats, Floats, int, bool, Sequence[int]] | None,
) -> None:
    beta, jump_rate, temperature, correction = move
    dim = frames.shape[2]
    spare = (dim + 1) // 2 * 2
    pairs = spare // 2 + max(1, len(mixture.blocks))
    for done in range(steps):
        noise = normal_pairs(stream_words(keys, (step + done) * pairs + np.arange(pairs)))
        word = stream_words(keys, [-1 - step - done])
        whole = _propose(mixture, frames, noise[:, :dim], word, beta, jump_rate)
        for number in range(pairs - spare // 2):
            proposed = _one_block(mixture, frames, whole, number) if mixture.blocks else whole
            values = model(proposed[:, 0])
            with np.errstate(invalid="ignore"):
                gain = temperature * (values - log_likelihood)
            gain += correction * (mixture.weigh(proposed)[0] - mixture.weigh(frames)[0])
            log_uniform = -np.square(noise[:, spare + 2 * number :][:, :2]).sum(axis=1) / 2
            accept = (values > -np.inf) & ~(gain < log_uniform)
            frames[accept], log_likelihood[accept] = proposed[accept], values[accept]
            accepted += accept
        if trace:
            draws, trace_values, thin, white, keep = trace
            if (done + 1) % thin == 0:
                points = frames[:, 0] if white else model.prior(frames[:, 0])
                draws[:, done // thin] = points[:, keep] if keep else points
                trace_values[:, done // thin] = log_likelihood


@np.errstate(all="ignore")
def split_rhat(draws: Floats, pieces: int, every: int) -> Floats:
    span = draws.shape[1] // pieces
    length = span // every
    stretches = draws[:, : pieces * span].reshape(-1, span, draws.shape[2])
    offsets = stretches[:, : length * every : every] - draws[0, 0]
    pilot = offsets[:, np.arange(4) * length // 4]
    reach = np.abs(pilot).max(axis=(0, 1))
    x = (offsets - pilot.mean(axis=(0, 1))) / np.where(reach > 1e-307, reach, 1)
    ratios = [
        values.mean(axis=1).var(axis=0, ddof=1) / values.var(axis=1, ddof=1).mean(axis=0)
        for values in (x, np.abs(x))
    ]
    return np.sqrt((length - 1) / length + np.fmax(*ratios))
