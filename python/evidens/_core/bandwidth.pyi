from typing import Any

from .._support.types import Floats, Numbers

def select(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    total_weight: float,
    kish_size: float,
    effective_size: float,
    correlated: bool,
    settings: tuple[Any, ...],
    /,
) -> tuple[int, float, int, Floats, Floats]: ...
