"""Priors as callers give them, and as files hold them."""

from typing import Any

from .gaussian_prior import GaussianPrior
from .gaussian_process import GaussianProcessPrior
from .independent_prior import IndependentPrior
from .prior_base import Prior

_CLASSES: tuple[type[Prior], ...] = (GaussianPrior, GaussianProcessPrior, IndependentPrior)
_PREFIX = "prior_"


def as_prior(prior: Any) -> Prior:
    """A prior from a public call's argument."""
    if isinstance(prior, Prior):
        return prior
    if isinstance(prior, list | tuple) or (getattr(prior, "dtype", None) == "O" and prior.ndim):
        return IndependentPrior(list(prior))
    if type(prior).__name__ == "multivariate_normal_frozen":
        return GaussianPrior(prior.mean, prior.cov)
    if hasattr(prior, "dist") or hasattr(prior, "iccdf"):
        return IndependentPrior([prior])
    raise TypeError(
        "prior must be a GaussianPrior, a GaussianProcessPrior or a list of scipy.stats "
        f"distributions, one for each parameter; got {prior!r:.80}"
    )


def prior_state(prior: Prior | None) -> dict[str, Any]:
    """Entries for a saved file. There are none for a user's own SciPy subclass."""
    if prior is None or (state := prior._state()) is None:
        return {}
    return {_PREFIX + name: value for name, value in {"kind": prior._kind, **state}.items()}


def prior_from_state(state: dict[str, Any]) -> Prior | None:
    """The prior among a saved file's entries, if it has one."""
    own = {k.removeprefix(_PREFIX): v for k, v in state.items() if k.startswith(_PREFIX)}
    if not own:
        return None
    return {cls._kind: cls for cls in _CLASSES}[own.pop("kind")]._from_state(own)
