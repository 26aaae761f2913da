"""What a sample's ties mean: rounding, heaps at round numbers, or repeated rows.

A level is a measure of the pair mass that is the observations' own. Its error is relative.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .nodes import Nodes, atom_shares, counts, has_ties
from .pairs import normal_derivative


def explain_ties(nodes: Nodes, finest: float) -> tuple[Nodes, float, float]:
    """Nodes that own their copies, the least bandwidth, and the least that the comb cannot bend."""
    if nodes.tied:
        nodes = without_plain_repeats(nodes)
    if not nodes.tied:
        return nodes, 0.0, 0.0
    step, alone, at_zero = nodes.rounding_step(), nodes.own.sum(), nodes.mass @ nodes.mass
    g = max(1.2 * step, finest, 4 * nodes.resolution, nodes.fine_width / 8)
    if g > nodes.span / 2 or not (step > 0 and alone < at_zero < 0.99):
        return nodes, 0.6 * step, 1.2 * step
    level, error, floor, widest = _noise(nodes, step, g)
    if not nodes.resolution and at_zero - alone < 3e-4 * 1.2 * widest * nodes.peakedness:
        return replace(nodes, own=nodes.mass**2, tied=False), 0.0, 0.0
    all_excess = level > max((alone + at_zero) / 2, at_zero * (1 - 3 * error))
    if all_excess and error < 0.3 and not nodes.resolution:
        nodes = replace(nodes, own=nodes.mass**2, tied=False)
    elif level >= alone * math.exp(min(3 * error, 700)):
        nodes = _with_copies(nodes, min(level * (1 + min(error, 0.3) / 2), float(at_zero)))
    return nodes, floor, 1.2 * widest


def _noise(nodes: Nodes, step: float, g: float) -> tuple[float, float, float, float]:
    """The level that no rounding explains, its error, the least bandwidth and the widest comb."""
    alone, at_zero = nodes.own.sum(), float(nodes.mass @ nodes.mass)
    distances = nodes.distances(nodes.mass, nodes.mass)

    def power(g: float) -> tuple[float, float]:
        """Near wavelength 2 g, on a scale on which n independent values give 1 / n; its error."""
        level = distances.sum(normal_derivative(8), g) * g * math.sqrt(2 * math.pi) / 105
        return level, math.sqrt(2.5 * nodes.peakedness * g)

    level, error = power(g)
    if power(4 * g)[0] > level * max(2.5, math.exp(min(9 * error, 700))):
        level = alone
    one_apart = _pairs_near(nodes, 0, 2 * step) - at_zero
    uneven_level, *uneven = _uneven_steps(nodes)
    mean_step, widest_step, spacing = 0.0, 0.0, 0.0
    if not nodes.resolution and error < 0.3 and one_apart < (at_zero - alone) / 3:
        level, g = at_zero, max(g, 2 * nodes.fine_width)
    elif uneven_level < 0.65 * level:
        level, error = uneven_level, max(error, math.sqrt(3 * at_zero))
        mean_step, widest_step = uneven
    if heaps := _heaps(nodes, step, level):
        level, error, spacing = heaps
        g = max(g, spacing)
    first, falling = g, False
    while level > 1.5 * alone and (g := g * math.sqrt(2)) < nodes.span / 2:
        wider, its_error = power(g)
        if its_error >= 0.8:
            break
        wider, fall = max(wider, alone), math.exp(-1.5 * its_error)
        both = max(wider, power(2 * g)[0])
        borne_out = wider < 0.85 * level if falling else both < 0.7 * level * fall
        if falling := wider < 0.7 * level * fall**2 or (its_error > 0.4 and borne_out):
            level, error, spacing = wider, its_error, 1.15 * g
    margin, widest = math.exp(min(2 * error, 700)), max(step, mean_step, widest_step, spacing)
    copies = margin < 2 and level > alone * margin and widest == step
    if copies and level < (second := power(2 * first)[0]) < level * margin**2:
        level = (level + second) / 2
    floor = max(0.6 * step, 0.6 * mean_step, 0.48 * spacing)
    return level, error, floor, widest


def without_plain_repeats(nodes: Nodes) -> Nodes:
    """Discounts a repeat of the whole sample, and values held far more often than the rest."""
    held, own = counts(nodes.mass, nodes.own), nodes.own
    if len(held) >= 8 and (abs(held - held.round()) < 1e-6).all() and held.max() < 1e9:
        own = own * max(np.gcd.reduce(held.round().astype(int)), 1)
    kept = atom_shares(nodes.mass, own)
    total = nodes.mass @ kept
    mass, own = nodes.mass * kept / total, own * kept / total**2
    tied = nodes.resolution > 0 or has_ties(mass, own)
    return replace(nodes, mass=mass, own=own, blocks=nodes.blocks * kept / total, tied=tied)


def _pairs_near(nodes: Nodes, lag: float, width: float) -> float:
    """The mass of pairs whose signed distance is near `lag`, under a triangle."""
    rows = (np.maximum(1 - abs(nodes.x - x - lag) / width, 0) @ nodes.mass for x in nodes.x)
    return float(nodes.mass @ list(rows))


def _uneven_steps(nodes: Nodes) -> tuple[float, float, float]:
    """The level from second differences where a value's two gaps are about equal.

    Also the mean of those gaps over tied pairs, and the widest that hold as much as the self-pairs.
    """
    if len(nodes.x) < 8:
        return math.inf, 0.0, 0.0
    gaps, squares = np.diff(nodes.x), nodes.mass[1:-1] ** 2
    even = np.maximum(gaps[1:], gaps[:-1]) < 1.35 * np.minimum(gaps[1:], gaps[:-1])
    level = (
        np.where(even, np.diff(nodes.mass, 2) ** 2 / 6, squares).sum() + nodes.own[[0, -1]].sum()
    )
    steps, tied = (gaps[1:] + gaps[:-1]) / 2, even * np.maximum(squares - nodes.own[1:-1], 0)
    order = np.argsort(-steps)
    widest = steps[order][np.cumsum(tied[order]) > nodes.own.sum()].max(initial=0)
    return float(level), float(tied @ steps / (tied.sum() + 1e-300)), float(widest)


def _heaps(nodes: Nodes, step: float, level: float) -> tuple[float, ...] | None:
    """The level and error that a second difference at the heaps' spacing leaves; that spacing."""
    x, mass, alone = nodes.x, nodes.mass, nodes.own.sum()
    if len(x) < 16 or level < 2 * alone:
        return None
    commonest = np.argsort(-counts(mass, nodes.own).round(6), kind="stable")
    pairs = [*pairwise(sorted(commonest[:4])), *pairwise(sorted(commonest[:8]))]
    tall = replace(nodes, x=x[commonest[:32]], mass=mass[commonest[:32]])
    tried, at_zero = step, _pairs_near(nodes, 0, step)
    for gap in sorted(x[j] - x[i] for i, j in pairs):
        if gap < tried + step / 2:
            continue
        tried = gap
        if _pairs_near(tall, gap, step) < 0.3 * tall.mass @ tall.mass:
            continue
        left = at_zero - (4 * _pairs_near(nodes, gap, step) - _pairs_near(nodes, 2 * gap, step)) / 3
        if left < min(1.3 * alone + level / 8, 0.65 * level):
            return max(left - level / 16, alone), math.sqrt(3 * at_zero), gap
    return None


def _with_copies(nodes: Nodes, claimed: float) -> Nodes:
    """Each observation has as many copies as the rest, as far as its value's count allows."""
    own, squares = nodes.own, nodes.mass**2
    for _ in range(3):
        own = np.minimum(own * claimed / own.sum(), squares)
    share = np.clip((claimed - own.sum()) / max(squares.sum() - own.sum(), 1e-300), 0, 1)
    return replace(nodes, own=own + share * (squares - own))
