from .._support.types import Floats

def accept_proposals(
    thetas: Floats, sample_size: int, sites: float, seed: int
) -> tuple[Floats, Floats]: ...
def accept_from_prior(
    exponential: bool,
    start: float,
    scale: float,
    count: int,
    sample_size: int,
    sites: float,
    seed: int,
) -> tuple[Floats, Floats]: ...
def epoch_times(half_lengths: Floats, sample_size: int, seed: int) -> Floats: ...
def innovations(rows: Floats) -> tuple[Floats, Floats]: ...
