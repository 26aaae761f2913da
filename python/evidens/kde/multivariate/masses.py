"""An estimator's whole mass, and the part of it within a grid."""

import math
from dataclasses import dataclass

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from ..univariate.mesh import legendre_rule, runs_around
from . import draws, factors
from .box import Box
from .radial import Radial
from .rows import Rows, take_rows
from .sums import Estimator

#: The most nodes of a product rule, by dimension, and the fewest for a kernel with corners.
_MAX_NODES = {2: 2**21, 3: 2**22}
_COMPACT_NODES = 2**15
#: A panel of Gauss-Legendre nodes spans this many standard deviations of the narrowest kernel, or
#: more where the errors of many Gaussians average out.
_PANEL_NODES, _PANEL_WIDTH, _WIDE_PANEL = 8, 3.5, 5.0
#: Batches of draws are added until their mean has one of these relative standard errors, the looser
#: ones only after so many batches, or so many pairs where sums go pair by pair.
_STOPS = ((3e-4, 0, 0), (1e-3, 8, 5e8), (math.inf, 32, 5e9))
#: The mass beyond a grid is judged from at most this many rows.
_EDGE_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class Masses:
    """Integrals of an estimator, which is not yet scaled to unit mass."""

    estimator: Estimator
    rows: Rows
    factor: Floats
    kernel: Radial
    box: Box | None

    def log_total(self) -> float:
        """By a product rule if one of bounded size resolves the kernel, or else from draws."""
        if self.estimator.normalised:
            return 0.0
        if self.rows.dimensions > 3 or (rules := self._product_rule()) is None:
            return math.log(self._drawn_total())
        total, log_unit = self.estimator.grid_sums(tuple(nodes for nodes, _ in rules)), 0.0
        for _, weights in reversed(rules):
            total, log_unit = total @ (weights / weights.max()), log_unit + math.log(weights.max())
        return math.log(total) + log_unit + self.estimator.log_height

    def outside(self, inner: Box) -> float:
        """From draws about the rows whose kernels reach past `inner`."""
        if box := self.box:
            # Nothing passes a bound, unless it comes back at the other end of a period.
            low, high = inner.low <= box.low, inner.high >= box.high
            low, high = (low & high,) * 2 if box.periodic else (low, high)
            inner = Box(np.where(low, -np.inf, inner.low), np.where(high, np.inf, inner.high))
        # Just under a grid's padding, so that one that covers every row needs no draws.
        sigmas = 0.999 * min(self.kernel.reach, 4) * self.estimator.widths[1]
        rows, reach = self.rows, factors.axis_scales(self.factor) * sigmas
        if not inner.near(np.array([rows.low, rows.high]), reach).any():
            return 0.0
        index = rows.picks(_EDGE_ROWS)
        few = rows if index is None else Rows.of(take_rows(rows.values, index))
        edge = np.flatnonzero(inner.near(few.values, reach))
        if not len(edge) or (part := few.take(edge)).total == 0:
            return 0.0
        # In order of depth, evenly spaced picks are a close sum.
        gaps = np.minimum(part.values - inner.low, inner.high - part.values) / self._reach
        share = part.total / few.total
        offsets = draws.even_offsets(self.kernel)[: 1024 + int(2**17 * share)]
        drawn = edge[part.at_shares(draws.even_places(len(offsets)), np.argsort(gaps.min(axis=1)))]
        points, weights = self.estimator.scatter(drawn if index is None else index[drawn], offsets)
        lost = ~inner.contains(points) * (1.0 if weights is None else weights)
        return float(lost.mean()) * share

    def resolved_by(self, axes: tuple[Floats, ...]) -> bool:
        """Whether the trapezoid rule on these axes is good to about 1e-3."""
        if self.kernel.flat:
            return False
        steps = self._finest * (1.5 if self.kernel.gaussian else 0.6)
        if self.box is not None:
            steps[self.box.axes] /= 8  # the density does not level off at a bound
        return all(
            np.abs(np.diff(axis)).max(initial=0) <= step
            for axis, step in zip(axes, steps, strict=True)
        )

    @property
    def _reach(self) -> Floats:
        return factors.axis_scales(self.factor) * min(self.kernel.reach, 5)

    @property
    def _finest(self) -> Floats:
        """The narrowest kernel's standard deviation along each line of a grid."""
        narrowest = self.kernel.deviation * self.estimator.widths[0]
        return factors.slice_scales(self.factor) * narrowest

    def _product_rule(self) -> list[tuple[Floats, Floats]] | None:
        """Nodes and weights for each axis; None if there would be too many."""
        d, many = self.rows.dimensions, self.kernel.gaussian and self.rows.kish_size() > 1000
        widths = self._finest * (_WIDE_PANEL if many else _PANEL_WIDTH)
        if (np.spacing(np.maximum(-self.rows.low, self.rows.high)) > 1e-4 * widths).any():
            return None
        stretches = [self._stretches(axis, widths[axis]) for axis in range(d)]
        spans = [(high - low) / width for (low, high), width in zip(stretches, widths, strict=True)]
        if not self.kernel.gaussian:
            nodes = math.prod(_PANEL_NODES * float(span.sum()) for span in spans)
            # The jumps of a flat kernel average out only among many rows.
            more = min(max(3000 / self.rows.kish_size(), 1), 16) if self.kernel.flat else 1
            fewest = _COMPACT_NODES * more
            spans = [span * max((fewest / nodes) ** (1 / d), 1.5) for span in spans]
        if math.prod(_PANEL_NODES * float(np.ceil(span).sum()) for span in spans) > _MAX_NODES[d]:
            return None
        shares, weights = legendre_rule(_PANEL_NODES)
        rules = []
        for (low, high), span in zip(stretches, spans, strict=True):
            counts = np.ceil(span).astype(int)
            sizes = np.repeat((high - low) / counts, counts)[:, None]
            places = np.concatenate([np.arange(count) for count in counts])[:, None] + shares
            nodes = np.repeat(low, counts)[:, None] + sizes * places
            rules.append((nodes.reshape(-1), (sizes * weights).reshape(-1)))
        return rules

    def _stretches(self, axis: int, panel: float) -> tuple[Floats, Floats]:
        """The starts and ends of the parts of an axis where the density is not negligible.

        Wide local kernels reach no further than the others, as the bias correction cuts them off.
        """
        rows, box, reach = self.rows, self.box, self._reach[axis]
        starts, ends = rows.low[[axis]] - reach, rows.high[[axis]] + reach
        if rows.high[axis] - rows.low[axis] > 48 * panel or len(rows) < 1000:
            values, _ = primitives("support").sort(rows.values[:, axis], None)
            starts, ends = runs_around(values, reach)
        if box is None:
            return starts, ends
        low, high = box.low[axis], box.high[axis]
        if box.periodic and (starts[0] < low or ends[-1] > high):
            return np.array([low]), np.array([high])
        return np.maximum(starts, low), np.minimum(ends, high)

    def _drawn_total(self) -> float:
        scales, totals = factors.axis_scales(self.factor), []
        on_lattice = self.kernel.gaussian and self.rows.dimensions <= 3
        for _, weights in draws.even_draws(
            self.estimator, self.rows, self.kernel, self.box, scales
        ):
            totals.append(weights.sum())
            # Until the batches show their own scatter, that of independent draws bounds it.
            independent = weights.std() * len(weights) ** 0.5
            scatter = np.std(totals, ddof=1) if len(totals) > 3 else independent
            pairs = 0 if on_lattice else len(totals) * len(weights) * len(self.rows)
            error = scatter / (np.mean(totals) * len(totals) ** 0.5)
            if any(
                not error > wanted and (len(totals) >= batches or pairs > most_pairs)
                for wanted, batches, most_pairs in _STOPS
            ):
                break
        return float(np.mean(totals))
