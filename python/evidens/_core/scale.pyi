from .._support.types import Floats, Numbers
from ..kde.bandwidth.selectors import Settings
from ..kde.shapes import Packed

def fill_window(
    powers: Floats, origin: float, width: float, values: Numbers, weights: Numbers | None
) -> tuple[Floats, Floats | None]: ...
def window_points(
    powers: Floats, origin: float, width: float, /
) -> tuple[Floats, Floats, float]: ...
def merge_points(
    values: Floats, weights: Floats, other_values: Floats, other_weights: Floats, /
) -> tuple[Floats, Floats]: ...
def heaviest_interval(values: Floats, weights: Floats, length: float, /) -> float: ...
def coarsen(
    values: Floats, weights: Floats, allowed: Floats, /
) -> tuple[Floats, Floats, Floats]: ...
def encode(keys: Numbers, most: int, /) -> tuple[Numbers, Numbers, Numbers]: ...
def scatter(codes: Numbers, offsets: Numbers, values: Numbers, /) -> Floats: ...
def group_bandwidths(
    values: Floats,
    weights: Floats | None,
    starts: Numbers,
    effective_size: float | None,
    settings: Settings,
    /,
) -> tuple[Floats, Numbers]: ...
def group_densities(
    values: Floats,
    weights: Floats | None,
    starts: Numbers,
    shape: Packed,
    bandwidths: Floats,
    points: Floats,
    point_starts: Numbers | None,
    /,
) -> Floats: ...
