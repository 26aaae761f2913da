"""The loops of the coalescent and of the conjugate models, as their definitions."""

import numpy as np

from .._support.stirling import deviance, factorial_remainder, gamma_remainder, log_poisson
from .._support.types import Floats, Numbers


def site_likelihoods(thetas: Floats, sites: Floats, sample_size: int) -> tuple[Floats, Floats]:
    """For each pair, the log likelihood and the mean half length."""
    pairs = zip(thetas.tolist(), sites.tolist(), strict=True)
    found = np.reshape([_site_likelihood(*pair, sample_size) for pair in pairs], (-1, 2))
    return found[:, 0], found[:, 1]


def _site_likelihood(theta: float, sites: float, sample_size: int) -> tuple[float, float]:
    """Poisson(sites; theta x) averaged over x, the largest of sample_size - 1 unit exponentials.

    The trapezoid rule in log x, on a grid that closes in on where the integrand counts.
    """
    if theta == 0:
        return (-np.inf if sites else 0.0), np.nan
    low, high = -740.0, 40.0
    for _ in range(5):
        logs, step = np.linspace(low, high, 801, retstep=True)
        x = np.exp(logs)
        with np.errstate(all="ignore"):
            log_cdf = np.where(x < 1, np.log(-np.expm1(-x)), np.log1p(-np.exp(-x)))
            terms = log_poisson(sites, theta * x) + logs - x + (sample_size - 2) * log_cdf
        terms[np.isnan(terms)] = -np.inf
        counting = logs[terms >= terms.max() - 40]
        low, high = counting[0] - step, counting[-1] + step
    weights = np.exp(terms - terms.max())
    log_sum = terms.max() + np.log((sample_size - 1) * step * weights.sum())
    return min(log_sum, 0.0), weights @ x / weights.sum()


def accept_proposals(
    thetas: Floats, sample_size: int, sites: float, seed: int
) -> tuple[Floats, Floats]:
    """The accepted thetas, and half the total branch length of each one's genealogy."""
    from scipy.stats import poisson

    rng = np.random.default_rng(seed)
    half_lengths = np.zeros(thetas.size)
    for lineages in range(2, sample_size + 1):
        half_lengths += lineages / 2 * rng.exponential(2 / (lineages * (lineages - 1)), thetas.size)
    chance = poisson.pmf(sites, thetas * half_lengths) / poisson.pmf(sites, sites)
    kept = rng.random(thetas.size) < chance
    return thetas[kept], half_lengths[kept]


def accept_from_prior(
    exponential: bool,
    start: float,
    scale: float,
    count: int,
    sample_size: int,
    sites: float,
    seed: int,
) -> tuple[Floats, Floats]:
    """The same, for `count` thetas from a shifted and scaled unit uniform or exponential."""
    rng = np.random.default_rng([seed, 1])
    unit = rng.standard_exponential(count) if exponential else rng.random(count)
    return accept_proposals(start + scale * unit, sample_size, sites, seed)


def epoch_times(half_lengths: Floats, sample_size: int, seed: int) -> Floats:
    """Times with 2 .. sample_size lineages, given half the total branch length.

    That length is the largest of sample_size - 1 unit exponentials, and the gaps between their
    sorted values, from the top down, are j t_j / 2.
    """
    largest = half_lengths[:, None]
    uniforms = np.random.default_rng(seed).random((largest.size, sample_size - 2))
    others = -np.log1p(uniforms * np.expm1(-largest))
    gaps = np.diff(np.sort(np.c_[others, largest]), prepend=0)[:, ::-1]
    return 2 * gaps / np.arange(2, sample_size + 1)


def innovations(rows: Floats) -> tuple[Floats, Floats]:
    """For y = x . b + e with standard normal b and e, and rows (x, y): the standard deviation of
    each y given the rows before it, and its prediction error in units of that."""
    columns = rows.shape[1] - 1
    stds, errors = np.empty((2, len(rows)))
    factor: Floats = np.eye(columns, columns + 1)  # the prior, as observations that b is 0
    for i, row in enumerate(rows):
        spread = np.linalg.solve(factor[:, :-1].T, row[:-1])
        stds[i] = np.sqrt(1 + spread @ spread)
        errors[i] = (row[-1] - spread @ factor[:, -1]) / stds[i]
        factor = np.linalg.qr(np.vstack([factor, row])).R[:columns]
    return stds, errors


def triangle(design: Floats, y: Numbers | None, prior: Floats) -> Floats | None:
    """Declines, which leaves the caller its QR factorisation."""
    return None


def divided(rows: Floats, factor: Floats) -> Floats:
    """`rows` times the inverse of an upper triangle."""
    from scipy.linalg import solve_triangular

    return solve_triangular(factor, rows.T, trans="T", check_finite=False).T


@np.errstate(all="ignore")
def mean_and_squares(values: Numbers, unit: float) -> tuple[float, float]:
    """The mean, and the sum of the squared distances from it in units of `unit`."""
    mean = values.mean(dtype=np.float64)
    return float(mean), float(np.square((values - mean) / unit).sum())


def total_outcomes(hits: Numbers, trials: Numbers) -> tuple[float, float]:
    """Of the successes and the failures; NaN unless all are whole and from 0 to 2^53."""
    won, tried = np.array(np.broadcast_arrays(hits, trials), dtype=np.float64)
    are_whole = (won == np.floor(won)) & (tried == np.floor(tried))
    is_sound = (are_whole & (won >= 0) & (won <= tried) & (tried <= 2**53)).all()
    return (float(won.sum()), float((tried - won).sum())) if is_sound else (np.nan, np.nan)


def _totals_before(values: Numbers) -> Floats:
    return np.cumsum(np.append(0.0, values))[:-1]


def beta_binomial_evidence(
    hits: Numbers,
    trials: Numbers,
    ordered: bool,
    total_hits: float,
    total_misses: float,
    a: float,
    b: float,
) -> float:
    """The sum of the scores. The totals only save the compiled core a pass."""
    return float(beta_binomial_scores(hits, trials, ordered, a, b).sum())


def beta_binomial_scores(
    hits: Numbers, trials: Numbers, ordered: bool, a: float, b: float
) -> Floats:
    """The log probability of each batch given those before it."""
    won = hits.astype(np.float64)
    lost = trials - won
    return _log_probability(won, lost, a + _totals_before(won), b + _totals_before(lost), ordered)


def _log_probability(hits: Floats, misses: Floats, a: Floats, b: Floats, ordered: bool) -> Floats:
    """The beta-binomial, as likelihood times prior over posterior at the posterior mean.

    Each factor is a deviance plus Stirling remainders, so no term is much larger than the result.
    A difference of log-gamma values would lose six digits at 1e9 trials.
    """
    trials, strength = hits + misses, a + b
    p, q = (a + hits) / (strength + trials), (b + misses) / (strength + trials)
    prior_over_posterior = (
        _beta_remainder(a + hits, b + misses)
        - _beta_remainder(a, b)
        - deviance(a, strength * p)
        - deviance(b, strength * q)
    )
    if ordered:
        log_p, log_q = -np.log1p(q / p), -np.log1p(p / q)
        return prior_over_posterior + hits * log_p + misses * log_q
    choices = factorial_remainder(trials) - factorial_remainder(hits) - factorial_remainder(misses)
    misfit = deviance(hits, trials * p) + deviance(misses, trials * q)
    return prior_over_posterior + choices - misfit


def _beta_remainder(a: Floats, b: Floats) -> Floats:
    return gamma_remainder(a) + gamma_remainder(b) - gamma_remainder(a + b)


def normal_mean_scores(
    values: Numbers, prior_mean: float, prior_std: float, noise_std: float
) -> Floats:
    """The log density of each value given those before it."""
    origin, counts = values[:1].astype(np.float64), np.arange(values.size)
    averages = _totals_before(values - origin) / np.maximum(counts, 1)
    shrinkage = noise_std / np.hypot(np.sqrt(counts) * prior_std, noise_std)
    means = shrinkage**2 * (prior_mean - origin) + (1 - shrinkage**2) * averages
    stds = np.hypot(prior_std * shrinkage, noise_std)
    return -(((values - origin - means) / stds) ** 2 + np.log(2 * np.pi)) / 2 - np.log(stds)


def uniform_pareto_scores(values: Numbers, alpha: float, beta: float) -> Floats:
    """The log density of each value given those before it."""
    floors = np.maximum.accumulate(np.append(beta, values))
    alphas, rises = alpha + np.arange(values.size), np.diff(floors)
    with np.errstate(divide="ignore"):
        log_ratios = np.logaddexp(0, np.log(rises) - np.log(floors[:-1]))
    return -np.log1p(1 / alphas) - np.where(rises > 0, alphas, 0) * log_ratios - np.log(floors[1:])
