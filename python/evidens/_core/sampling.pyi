from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .._support.types import Floats, Numbers

class Map:
    def __call__(self, rows: Floats, /) -> Floats: ...

class Likelihood: ...

class Model:
    def __init__(
        self,
        prior: Map,
        design: Map | None,
        folded: bool,
        likelihood: Likelihood,
        refuse: Callable[[Floats, float], None],
        /,
    ) -> None: ...
    def __call__(self, white: Floats, /) -> Floats: ...

class Mixture:
    def __init__(
        self,
        shapes: Sequence[tuple[Map, Map]],
        components: Sequence[tuple[int, float, float, float]],
        blocks: Sequence[tuple[Map, Map]],
        /,
    ) -> None: ...

def diagonal_map(shift: Floats, scale: Floats, /) -> Map: ...
def dense_map(shift: Floats, matrix: Floats, /) -> Map: ...
def low_rank_map(inner: Map, outer: Map, /) -> Map: ...
def composed_map(first: Map, second: Map, /) -> Map: ...
def table_map(
    tables: Sequence[tuple[Floats, Floats, float, float]],
    which: Sequence[int],
    exact: Callable[[int, float], float],
    /,
) -> Map: ...
def python_map(function: Callable[[Floats], Floats], inputs: int, outputs: int, /) -> Map: ...
def regression_likelihood(
    term: str, size: int, counts: Floats | None, factor: float, constant: float, /
) -> Likelihood: ...
def pointer_likelihood(address: int, size: int, data: int, /) -> Likelihood: ...
def python_likelihood(
    function: Callable[[Floats], Floats], size: int, batch: int, /
) -> Likelihood: ...
def advance(
    model: Model,
    mixture: Mixture,
    move: tuple[float, float, float, float],
    frames: Floats,
    log_likelihood: Floats,
    accepted: NDArray[np.int64],
    keys: NDArray[np.uint64],
    step: int,
    steps: int,
    trace: tuple[Floats, Floats, int, bool, Sequence[int]] | None,
    /,
) -> None: ...
def normals(key: int, count: int, /) -> Floats: ...
def cell_sums(values: Numbers, weights: Numbers | None, edges: Floats, /) -> Floats: ...
def spline_basis(knots: Floats, points: Floats, /) -> Floats: ...
def fit_log_spline(
    edges: Floats, breaks: Sequence[int], counts: Floats, offsets: Floats, start: Floats, /
) -> tuple[Floats, Floats, list[float], float]: ...
def split_rhat(draws: Floats, pieces: int, every: int, /) -> Floats: ...
