"""Screening many draws for the feet of hills that a fitted mixture does not explain.

Outside its basin a narrow mode leaves no trace, so only a draw that lands there can reveal it.
The draws therefore go wherever modes tend to lie: anywhere in the prior, at any distance from a
known mode, or level with one in most parameters.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._support.types import Floats
from ..sampling.mixture import Gaussian, log_prior
from ..sampling.modes import log_height
from ..sampling.prior_base import normals
from .pilot import Pilot
from .run import BATCH

#: Batches for 1 to 8 parameters, and the most times as many that a cheap likelihood gets. A narrow
#: basin holds ever less of the prior as parameters are added, and past 8 more draws gain little.
_BATCHES = ((4, 1), (8, 1), (16, 2), (16, 4), (16, 8), (32, 16), (32, 16), (32, 16))
#: From this many batches on, the known modes are well surrounded by a smaller share.
_LONG_SEARCH = 512
#: Draws of a batch that are tested for a valley: the most surprising, and the highest.
_SURPRISING, _HIGH = 24, 8
#: Nats by which the posterior must exceed the fit for a point to count as unexplained.
SURPRISE = 3.0
#: Shares of the way from a draw to a known mode, at which a valley is looked for.
_WAY = np.array([0.002, 0.008, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8])
_MIRROR_IMAGES = 256
_MAX_FEET = 512


def default_search_draws(dim: int, cheapness: int) -> int:
    """How many draws to screen, unless the user says."""
    batches, most = _BATCHES[min(dim, 8) - 1]
    return BATCH * max(int(batches * min(cheapness, most) * min(8 / dim, 1) ** 2), 2)


def find_feet(pilot: Pilot, draws: int) -> Floats:
    """Points that a valley parts from the known modes, the most promising first."""
    shapes = pilot.stages[-1].reference.shapes or (Gaussian.prior(pilot.path.run.target.dim),)
    found = [_beyond_valleys(pilot, shapes, white) for white in _batches(pilot, shapes, draws)]
    feet, heights, surprises = map(np.concatenate, zip(*found, strict=True))
    # The foot of a narrow mode may be low, and that of a broad one no great surprise.
    ranks = np.minimum(*((-values).argsort().argsort() for values in (heights, surprises)))
    return feet[ranks.argsort(kind="stable")[:_MAX_FEET]]


def _batches(pilot: Pilot, shapes: Sequence[Gaussian], draws: int) -> Iterator[Floats]:
    """Half or more from the prior. The others go around the known modes, or across them."""
    rng, centres = pilot.path.run.rng, np.array([shape.mean for shape in shapes])
    count = max(math.ceil(draws / BATCH), 16)
    size = (math.ceil(draws / count), centres.shape[1])
    period = 2 if count < _LONG_SEARCH else 4
    yield _mirror_images(centres, rng)
    for number in range(count):
        white = normals(rng, *size)
        if number % period != 1:
            yield white
        elif number % (4 * period) == 1:
            yield _crossed(centres[rng.integers(len(centres), size=len(white))], white, rng)
        else:
            # The pilot's stages shrink from the prior to the posterior at an even pace.
            stage = pilot.stages[number * len(pilot.stages) // count]
            around = stage.reference.shapes or shapes
            parts = np.array_split(white, min(len(around), len(white)))
            yield np.vstack([shape.forward(p) for shape, p in zip(around, parts, strict=False)])


def _crossed(centres: Floats, others: Floats, rng: "np.random.Generator") -> Floats:
    """Each centre with a few of its coordinates taken from the other point, as for an alias."""
    rows = np.arange(len(centres)).repeat(rng.integers(1, 4, len(centres)))
    columns = rng.integers(centres.shape[1], size=rows.size)
    centres[rows, columns] = others[rows, columns]
    return centres


def _mirror_images(centres: Floats, rng: "np.random.Generator") -> Floats:
    """Centres with some or all coordinates reflected in the prior's, as when a sign is unknown."""
    chosen = centres[rng.integers(len(centres), size=_MIRROR_IMAGES)]
    flipped = rng.random(chosen.shape) < rng.random((_MIRROR_IMAGES, 1))
    return np.unique(np.r_[-centres, np.where(flipped, -chosen, chosen)], axis=0)


def _beyond_valleys(
    pilot: Pilot, shapes: Sequence[Gaussian], white: Floats
) -> tuple[Floats, Floats, Floats]:
    """The rows far above the shapes and on another hill, with their heights and surprises."""
    run = pilot.path.run
    heights = run.log_likelihood(white) + log_prior(white)
    densities = np.array([shape.logpdf(white) for shape in shapes])
    expected = densities.max(axis=0)
    peak = max(shape.logpdf(shape.mean[None])[0] for shape in shapes)
    # Small errors in a fitted width add up to large ones far from its centre, so the surprise is
    # taken as a share of the fall. A tail that is merely heavy is ruled out by having no valley.
    with np.errstate(over="ignore"):
        surprise = (heights - expected - (pilot.log_evidence + SURPRISE)) / (peak + 10 - expected)
    rows = np.flatnonzero(surprise > 0)
    clear = rows[surprise[rows] > 0.1]
    rows = np.union1d(_highest(surprise, rows, _SURPRISING), _highest(heights, clear, _HIGH))
    if rows.size:
        centres = np.array([shape.mean for shape in shapes])[densities[:, rows].argmax(axis=0)]
        ways = white[rows] + _WAY[:, None, None] * (centres - white[rows])
        along = log_height(run.target, ways.reshape(-1, white.shape[1])).reshape(_WAY.size, -1)
        # The way may first rise over the other hill, so any fall along it counts.
        before = np.maximum.accumulate(np.r_[[heights[rows]], along[:-1]])
        rows = rows[(along < before - 0.1).any(axis=0)]
    return white[rows], heights[rows], surprise[rows]


def _highest(values: Floats, rows: Any, count: int) -> Any:
    """At most `count` of `rows`, which have the highest values."""
    return rows if rows.size <= count else rows[np.argpartition(values[rows], -count)[-count:]]
