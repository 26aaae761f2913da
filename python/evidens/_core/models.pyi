from .._support.types import Floats, Numbers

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
def triangle(design: Floats, response: Floats, unit_prior: bool, /) -> Floats: ...
def beta_binomial_evidence(
    hits: Numbers,
    trials: Numbers,
    ordered: bool,
    total_hits: float,
    total_misses: float,
    a: float,
    b: float,
    /,
) -> float: ...
def beta_binomial_scores(
    hits: Numbers, trials: Numbers, ordered: bool, a: float, b: float, /
) -> Floats: ...
def normal_mean_scores(
    values: Numbers, prior_mean: float, prior_std: float, noise_std: float, /
) -> Floats: ...
def uniform_pareto_scores(values: Numbers, alpha: float, beta: float, /) -> Floats: ...
def site_likelihoods(
    thetas: Floats, sites: Floats, sample_size: int, /
) -> tuple[Floats, Floats]: ...
