"""Arrays as sequences of chunks, over which a task's results are added up."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from operator import add
from typing import Any, ClassVar

import numpy as np

from ..._support.arrays import column_names
from ..._support.backend import backend_name
from ..._support.configuration import config
from ..._support.large_arrays import MOST_COPIED_FROM_MAP, is_lazy, slices
from ..options import DensityOptions
from ..sample import MAX_DIMENSIONS, Sample, one_per_row
from ..totals import Totals, read_chunk

#: Results that one step of a Dask reduction adds.
FAN_IN = 8
#: Numbers in one chunk of a memory-mapped array.
MAPPED_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some consecutive rows, as the caller gave them."""

    start: int
    data: Any
    weights: Any
    log_weights: Any
    nan_policy: Any

    def part(self, begin: int, end: int) -> "Chunk":
        arrays = (self.data, self.weights, self.log_weights)
        data, weights, logs = (a if a is None else a[begin:end] for a in arrays)
        return Chunk(self.start + begin, data, weights, logs, self.nan_policy)

    def read(self) -> tuple[Sample | None, Totals]:
        try:
            return read_chunk(self.data, self.weights, self.log_weights, self.nan_policy)
        except ValueError as error:
            raise ValueError(f"in the chunk that starts at row {self.start}: {error}") from None


class Chunks:
    """Data, with any weights, that is too long to copy."""

    #: Data of up to this many numbers is copied after all, where sums over chunks are not enough.
    most_copied: ClassVar[int]

    def __init__(self, data: Any, options: DensityOptions, names: tuple[str, ...] | None) -> None:
        self.names, self.nan_policy = names, options.get("nan_policy", "raise")
        self.data = self._array(data)
        if self.data.ndim not in (1, 2) or self.dimensions > MAX_DIMENSIONS:
            raise ValueError(
                f"data must have shape (n,) or (n, d), with d up to {MAX_DIMENSIONS}; got shape "
                f"{self.data.shape}. If it is (d, n), pass its transpose"
            )
        self.weights, self.log_weights = (
            self._column(options.get(name), name) for name in ("weights", "log_weights")
        )

    @property
    def dimensions(self) -> int:
        return math.prod(self.data.shape[1:])

    @property
    def is_small(self) -> bool:
        return self.data.size <= self.most_copied

    def total(self, task: Callable[[Chunk], Any]) -> Any:
        """The task's results on all the chunks, added in an order that is fixed."""
        raise NotImplementedError

    def gathered(self) -> Chunk:
        """All the rows as one chunk."""
        return Chunk(0, self.data, self.weights, self.log_weights, self.nan_policy)

    def _array(self, values: Any) -> Any:
        return np.asanyarray(values)

    def _column(self, values: Any, name: str) -> Any:
        return None if values is None else one_per_row(self._array(values), name, len(self.data))


class MappedChunks(Chunks):
    """Slices of a memory-mapped array, one after another, each with all the threads."""

    most_copied = MOST_COPIED_FROM_MAP

    def total(self, task: Callable[[Chunk], Any]) -> Any:
        return reduce(add, map(task, self))

    def __iter__(self) -> Iterator[Chunk]:
        for rows in slices(len(self.data), max(MAPPED_CHUNK // self.dimensions, 1)):
            yield self.gathered().part(rows.start, rows.stop)


class DaskChunks(Chunks):
    """The blocks of a Dask array, reduced in a tree by whichever scheduler is in use.

    Tasks are pure and the tree is fixed, so the result does not depend on which worker runs what,
    or on a task being run again after its worker has died.
    """

    most_copied = 1 << 24

    def total(self, task: Callable[[Chunk], Any]) -> Any:
        from dask.delayed import Delayed
        from dask.highlevelgraph import HighLevelGraph

        lengths, name = self.data.chunks[0], f"density-{os.urandom(16).hex()}"
        arrays = self._aligned
        # One node of the graph holds the task, with its points, for all the chunks.
        graph: dict[Any, Any] = {name: _Job(task, self.nan_policy, backend_name.get())}

        def node(function: Callable[..., Any], *arguments: Any) -> Any:
            key = f"{function.__name__[1:]}-{name}", len(graph)
            graph[key] = (function, name, *arguments)
            return key

        parts = [
            node(_run, start, *(_block_key(array, index) for array in arrays))
            for index, start in enumerate(accumulate(lengths[:-1], initial=0))
        ]
        while len(parts) > 1:
            parts = [node(_add, *parts[some]) for some in slices(len(parts), FAN_IN)]
        inputs = [array for array in arrays if array is not None]
        layers = HighLevelGraph.from_collections(name, graph, dependencies=inputs)
        return Delayed(parts[0], layers, layer=name).compute()

    def gathered(self) -> Chunk:
        from dask import compute

        data, weights, log_weights = compute(self.data, self.weights, self.log_weights)
        return Chunk(0, data, weights, log_weights, self.nan_policy)

    @cached_property
    def _aligned(self) -> tuple[Any, ...]:
        """The data and weights in the same chunks of whole rows, each made by one fused task."""
        from dask import optimize

        lengths, given = self.data.chunks[0], (self.data, self.weights, self.log_weights)
        return optimize(*(a if a is None else a.rechunk((lengths, *a.shape[1:])) for a in given))

    def _array(self, values: Any) -> Any:
        import dask.array

        if hasattr(values, "to_dask_array"):
            values = values.to_dask_array()
        array = dask.array.asanyarray(values)
        # Lengths are unknown after a filter, and finding them changes the array in place.
        return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def _block_key(array: Any, index: int) -> Any:
    return None if array is None else (array.name, index, *[0] * (array.ndim - 1))


@dataclass(frozen=True, eq=False)
class _Job:
    task: Callable[[Chunk], Any]
    nan_policy: Any
    backend: str


def _run(job: _Job, start: int, data: Any, weights: Any, log_weights: Any) -> Any:
    with config(threads=1, backend=job.backend):  # the scheduler already fills the cores
        return job.task(Chunk(start, data, weights, log_weights, job.nan_policy))


def _add(job: _Job, first: Any, *others: Any) -> Any:
    with config(threads=1, backend=job.backend):
        return sum(others, first)


def chunks_of(data: Any, options: DensityOptions) -> Chunks:
    """A Dask collection or a memory-mapped array as chunks."""
    if is_lazy(data):
        return DaskChunks(data, options, column_names(data))
    return MappedChunks(data, options, None)
