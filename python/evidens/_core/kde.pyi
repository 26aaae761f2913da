from collections.abc import Sequence

from .._support.types import Floats, Numbers
from ..kde.shapes import Packed

def shape_values(shape: Packed, u: Floats, /) -> Floats: ...
def is_increasing(points: Floats, /) -> bool: ...
def binned_sums(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    shapes: Sequence[Packed],
    bandwidth: float,
    points: Floats,
    /,
) -> Floats: ...
def binned_density(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    is_checked: bool,
    total_weight: float,
    shape: Packed,
    is_signed: bool,
    bandwidth: float,
    points: Floats,
    /,
) -> Floats | None: ...
def sorted_sums(
    values: Floats,
    weights: Floats | None,
    shape: Packed,
    bandwidth: float,
    points: Floats,
    with_errors: bool,
    /,
) -> tuple[Floats, Floats]: ...
def panel_tails(panels: Sequence[Floats], points: Floats, upper: bool, /) -> Floats: ...
def panel_quantiles(panels: Sequence[Floats], masses: Floats, /) -> Floats: ...

class Tree:
    def __init__(self, values: Floats, weights: Floats | None, /) -> None: ...
    def sum(self, shape: Packed, bandwidth: float, point: float, /) -> tuple[float, float]: ...
    def sums(
        self, shape: Packed, bandwidth: float, points: Floats, skipped: Numbers | None, /
    ) -> tuple[Floats, Floats]: ...
