"""The prior beside the likelihood and the posterior."""

from typing import Any

import numpy as np

import evidens as ev

from .._support.distributions import as_frozen
from .canvas import bulk, given_or_new, label_axes
from .draws import read_draws

#: The likelihood is drawn where its standard error is below this share of it.
_MOST_ERROR = 0.35


def posterior(
    fit: Any, ax: Any = None, *, parameter: Any = 0, prior: Any = None, **options: Any
) -> Any:
    """Draw one parameter's prior, likelihood and posterior.

    The likelihood has the other parameters integrated out, and is scaled to the posterior's
    height. It comes from the draws, so is drawn only where they determine it.

    Args:
        fit: The result of `sample_pcn` or `estimate_evidence`, or any draws that `corner` takes.
        ax: The axes to draw on; by default those of a new figure.
        parameter: Its position or name.
        prior: Its prior, as a frozen SciPy distribution; by default the fit's own.
        **options: As for `KDE`.
    """
    draws = read_draws(fit, options)
    (position,) = draws.choose([parameter])
    if prior is None:
        if not hasattr(getattr(fit, "prior", None), "marginal"):
            raise ValueError("fit does not carry its prior; pass a frozen SciPy one as prior=")
        prior = fit.prior.marginal(position)
    kde, prior = draws.marginal(position), as_frozen(prior)
    curve, ratio = kde.grid(), ev.likelihood_from_posterior(kde, prior)
    low, high, _ = bulk(curve)
    # Show the prior's bulk too, unless the posterior would shrink to a spike.
    near = np.clip(prior.ppf([0.01, 0.99]), low - (high - low), high + (high - low))
    x = np.linspace(min(low, near[0]), max(high, near[1]), 600)
    logs = np.where(ratio.error(x) < _MOST_ERROR, ratio.log_likelihood(x), np.nan)
    height = curve.values.max()

    ax = given_or_new(ax)
    ax.plot(x, prior.pdf(x), color="0.45", linestyle="--", label="prior")
    if np.isfinite(logs).any():
        scaled = height * np.exp(logs - np.nanmax(logs))
        ax.plot(x, scaled, color="C1", linestyle="-.", label="likelihood (scaled)")
    ax.plot(curve.points, curve.values, color="C0", label="posterior")
    ax.fill_between(curve.points, curve.values, color="C0", alpha=0.15, linewidth=0)
    ax.set(xlim=(x[0], x[-1]), ylim=(0, min(1.08 * ax.dataLim.y1, 2 * height)))
    ax.legend(frameon=False)
    label_axes(ax, draws.labels([position], None)[0], "density")
    return ax
