"""An estimated evidence with its posterior sample."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._support.arrays import finite_floats, read_only
from .._support.checks import check_index
from .._support.display import html_facts
from .._support.pickling import if_picklable
from .._support.saving import Saveable
from .._support.types import Floats
from ..sampling.priors import Prior, prior_from_state, prior_state

if TYPE_CHECKING:
    from ..kde import KDE


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Saveable):
    """The result of `estimate_evidence` or `bridge_evidence`.

    Attributes:
        log_evidence: The log of the likelihood averaged over the prior.
        error: One standard error of `log_evidence`; infinite if too few draws carry the weight
            to tell.
        samples: Weighted posterior draws, one a row.
        log_weights: Their log weights; the weights sum to 1.
        effective_size: How many independent, unweighted draws the sample is worth.
        converged: Whether `error` can be trusted and met the target.
        likelihood_calls: Points at which the likelihood was evaluated.
        method: What gave the estimate: ``"importance"``, ``"prior"``, ``"smc"`` or ``"bridge"``.
        pareto_k: Tail shape of the importance weights, for the first two methods.
        prior: The prior; None after `bridge_evidence`, or if it could not be saved.
        bounds: The least and greatest possible value of each parameter, as a (dim, 2) array.
    """

    _kind: ClassVar[str] = "evidence"

    log_evidence: float
    error: float
    samples: Floats
    log_weights: Floats
    effective_size: float
    converged: bool
    likelihood_calls: int
    method: str
    pareto_k: float | None
    prior: Prior | None
    bounds: Floats

    def __post_init__(self) -> None:
        for array in (self.samples, self.log_weights, self.bounds):
            read_only(array)

    @property
    def weights(self) -> Floats:
        """The weights of `samples`, which sum to 1."""
        return np.exp(self.log_weights)

    def marginal(self, i: Any, **options: Any) -> "KDE":
        """The posterior density of parameter `i`, with the others integrated out.

        Args:
            i: An index, or a list of them for a joint density.
            **options: As for `KDE`. The weights, effective size and bounds are filled in.
        """
        from ..kde import KDE

        columns = self._column(i) if np.ndim(i) == 0 else [self._column(index) for index in i]
        known = {"effective_size": self.effective_size, "bounds": self.bounds[columns].tolist()}
        return KDE(self.samples[:, columns], log_weights=self.log_weights, **(known | options))

    def _column(self, index: Any, name: str = "i") -> int:
        return check_index(index, name, self.samples.shape[1])

    def _state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        prior = state.pop("prior")
        return state | prior_state(prior)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        samples = finite_floats(state["samples"], "samples", ndim=2)
        log_weights = finite_floats(state["log_weights"], "log_weights", ndim=1)
        bounds = np.array(state["bounds"], dtype=np.float64)
        if log_weights.size != len(samples) or bounds.shape != (samples.shape[1], 2):
            raise ValueError("the saved samples, weights and bounds do not match in shape")
        kinds: dict[str, Any] = {field.name: field.type for field in fields(cls)}
        return cls(
            **{k: kind(state[k]) for k, kind in kinds.items() if kind in (float, bool, int, str)},
            samples=samples,
            log_weights=log_weights,
            pareto_k=None if state["pareto_k"] is None else float(state["pareto_k"]),
            prior=prior_from_state(state),
            bounds=bounds,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prior": if_picklable(self.prior)}

    def plot(self, axes: Any = None, **options: Any) -> Any:
        """Draw the posterior with `plot.corner`; returns the axes."""
        from .. import plot

        return plot.corner(self, axes, **options)

    def _repr_html_(self) -> str:
        names = ("error", "converged", "method", "effective_size", "likelihood_calls", "pareto_k")
        facts = {name: getattr(self, name) for name in names}
        return html_facts("Evidence", {"log_evidence": f"{self.log_evidence:.3f}"} | facts)

    def __repr__(self) -> str:
        return (
            f"Evidence(log_evidence={self.log_evidence:.3f} ± {self.error:.2g}, "
            f"method={self.method!r}, converged={self.converged}, "
            f"effective_size={self.effective_size:,.0f}, "
            f"likelihood_calls={self.likelihood_calls:,})"
        )
