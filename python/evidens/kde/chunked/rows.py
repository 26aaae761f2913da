"""What is known of chunked rows, each found by one pass when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._support.types import Floats, Numbers
from ..sample import Sample, read_sample
from ..shapes import Shape
from ..sketch.contents import Contents
from ..sketch.rows import GOLDEN_STEP
from ..totals import Totals
from ..univariate.sums import Sums
from .correlation import chain_time
from .sources import Chunk, Chunks, MappedChunks

#: Numbers in the subsample that stands for data too long to copy.
SUBSAMPLE = 1 << 21
#: The selectors cut a chain into this many runs of rows.
BLOCKS = 8


@dataclass(eq=False)
class ChunkedRows:
    """The rows' totals, and samples short enough to stand in for them."""

    chunks: Chunks
    stated_size: float | None
    #: Whether the rows are in chain order, and their effective size must allow for that.
    correlated: bool = False
    #: Whether `sketch` is sure to be needed, so that one pass can give the totals too.
    sketched: bool = False

    @cached_property
    def totals(self) -> Totals:
        totals = self.sketch.totals if self.sketched else self.chunks.total(_totals)
        if not totals.rows:
            raise ValueError("data has no row that is present and has a positive weight")
        return totals

    @cached_property
    def sketch(self) -> Contents:
        if self.correlated:
            return sum(self.blocks, Contents())
        if not isinstance(self.chunks, MappedChunks):
            return self.chunks.total(_sketch)
        contents = Contents()
        for chunk in self.chunks:
            contents = contents.with_chunk(*chunk.read())
        return contents

    @cached_property
    def whole(self) -> Sample | None:
        """All the rows, if they are few or can be read where they lie."""
        chunks, totals = self.chunks, self.totals
        if chunks.is_small:
            return chunks.gathered().read()[0]
        if not isinstance(chunks, MappedChunks) or totals.rows < len(chunks.data):
            return None
        first, _ = next(iter(chunks)).read()
        assert first is not None
        in_place = np.may_share_memory(first.values, chunks.data) and (
            first.weights is None or np.may_share_memory(first.weights, chunks.weights)
        )
        if not in_place or totals.log_unit != 0:
            return None
        values = np.asarray(chunks.data).reshape(-1, *first.values.shape[1:])
        weights = None if first.weights is None else np.asarray(chunks.weights)
        return self.described(values, weights, totals.weight, totals.kish_size)

    @cached_property
    def subsample(self) -> Sample:
        """Rows spread evenly through the data, with the effective size of them all."""
        share = min(SUBSAMPLE / (self.totals.rows * self.chunks.dimensions), 1)
        parts = self.chunks.total(partial(_some_rows, share, self.totals))
        values, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
        sample = read_sample(values, weights if np.ptp(weights) else None)
        return self.described(sample.values, sample.weights, sample.total_weight, sample.kish_size)

    @cached_property
    def blocks(self) -> list[Contents]:
        """A sketch of each of the runs into which the selectors cut a chain."""
        return list(self.chunks.total(partial(_block_sketches, len(self.chunks.data))))

    def summarised(self) -> Sample:
        """The sketch's points; for a chain, those of each block in turn, as equally many rows."""
        if not self.correlated:
            return self.sketch.sample(self.stated_size)
        blocks = [block for block in self.blocks if block.totals.rows]
        samples = [block.sample(None) for block in blocks]
        length = max(sample.size for sample in samples)
        values, weights = np.empty((2, len(blocks), length))
        for k, (block, sample) in enumerate(zip(blocks, samples, strict=True)):
            rows = np.arange(length) * sample.size // length
            values[k] = sample.values[rows]
            shares = sample.shares() * block.totals.share_of(self.totals)
            weights[k] = (shares / np.bincount(rows))[rows]
        return self.described(values.ravel(), weights.ravel(), 1.0, self.totals.kish_size)

    @cached_property
    def effective_size(self) -> float:
        if self.correlated:
            return max(self.totals.kish_size / max(chain_time(self.chunks, self.totals), 1), 1)
        return self.stated_size or self.totals.kish_size

    def described(self, values: Any, weights: Any, total: float, kish_size: float) -> Sample:
        """A sample with the extent and the effective size of all the rows."""
        totals, size = self.totals, self.effective_size
        # Rows taken further apart than the chain's memory are independent.
        correlated = self.correlated and size <= kish_size
        return Sample(values, weights, total, kish_size, size, totals.low, totals.high, correlated)


class ChunkedSums(Sums):
    """Exact sums over every chunk. Only what shapes a mesh or a pilot reads `values`."""

    def __init__(self, rows: ChunkedRows) -> None:
        self.low, self.high = float(rows.totals.low), float(rows.totals.high)
        self.is_sorted = self.reused = False
        self._rows = rows

    def __getattr__(self, name: str) -> Any:
        if name not in ("values", "weights"):
            raise AttributeError(name)
        rows = self._rows
        sample = rows.whole if rows.chunks.is_small else rows.sketch.sample(None)
        assert sample is not None
        self.values, ratio = sample.values, rows.totals.weight / sample.total_weight
        self.weights = sample.weights if ratio == 1 else sample.shares() * rows.totals.weight
        return getattr(self, name)

    def at(self, shapes: Sequence[Shape], h: float, points: Floats) -> Floats:
        return self._rows.chunks.total(partial(_sums, shapes, h, points, self._rows.totals))


def _totals(chunk: Chunk) -> Totals:
    return chunk.read()[1]


def _sketch(chunk: Chunk) -> Contents:
    return Contents().with_chunk(*chunk.read())


def _block_sketches(length: int, chunk: Chunk) -> Any:
    """In an array, so that they add block by block."""
    ends = np.maximum(-(-length * np.arange(BLOCKS + 1) // BLOCKS) - chunk.start, 0)
    return np.array([_sketch(chunk.part(begin, end)) for begin, end in pairwise(ends)])


def _sums(shapes: Sequence[Shape], h: float, points: Floats, whole: Totals, chunk: Chunk) -> Floats:
    sample, totals = chunk.read()
    if sample is None:
        return np.zeros((len(shapes), len(points)))
    sums = Sums(sample.values, sample.weights, sample.low, sample.high).at(shapes, h, points)
    return sums * totals.ratio_to(whole)


def _some_rows(share: float, whole: Totals, chunk: Chunk) -> list[tuple[Numbers, Floats]]:
    """A row from each of some even strata, at an irregular place, so that no period aliases."""
    sample, totals = chunk.read()
    if sample is None:
        return []
    strata = np.arange(int(chunk.start * share), int((chunk.start + sample.size) * share) + 1)
    places = (strata + strata * GOLDEN_STEP % 1 * (1 - share)) / share
    rows = places.astype(np.int64) - chunk.start
    rows = rows[(rows >= 0) & (rows < sample.size)]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
    return [(sample.values[rows], weights.astype(np.float64) * totals.ratio_to(whole))]
