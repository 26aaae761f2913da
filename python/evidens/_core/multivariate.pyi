from collections.abc import Sequence
from typing import Any

from .._support.types import Floats, Numbers

class Tree:
    def __init__(
        self,
        rows: Numbers,
        weights: Numbers | None,
        factor: Floats,
        form: str,
        power: int,
        series: Sequence[float],
        ordered: bool,
        /,
    ) -> None: ...
    def sums(
        self,
        points: Floats,
        skip: Numbers | None,
        tolerance: float,
        floor: float,
        directions: Floats | None,
        /,
    ) -> tuple[Floats, Floats]: ...

def spread(
    lattice: tuple[Any, ...], rows: Numbers, weights: Numbers | None, /
) -> tuple[Floats, Numbers]: ...
def gather(lattice: tuple[Any, ...], nodes: Floats, points: Numbers, /) -> Floats: ...
def convolve(nodes: Floats, taps: Floats, /) -> Floats: ...
def smooth_onto_grid(
    lattice: tuple[Any, ...], nodes: Floats, taps: Floats, axes: Sequence[Floats], /
) -> Floats: ...
def truncate(
    tables: Floats,
    shrinks: bool,
    rules: Sequence[Floats],
    correlation: Floats,
    below: Floats,
    above: Floats,
    /,
) -> Floats: ...
def stamp(
    axes: Sequence[Floats],
    rows: Numbers,
    weights: Numbers | None,
    factor: Floats,
    form: str,
    power: int,
    reach: float,
    /,
) -> Floats: ...
