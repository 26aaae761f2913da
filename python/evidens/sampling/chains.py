"""The result of `sample_pcn`."""

import threading
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._support.checks import check_count, check_index, check_level
from .._support.display import html_facts
from .._support.errors import ConvergenceWarning, warn
from .._support.pickling import if_picklable
from .._support.progress import Progress, progress_bar
from .._support.saving import Saveable
from .._support.types import Floats
from .diagnostics import doubt
from .prior_base import Prior
from .priors import prior_from_state, prior_state
from .rotation import may_rotate
from .run import Run, check_storage
from .step import Sampler
from .summary import Summary, arviz_statistic, summarise
from .target import Target

if TYPE_CHECKING:
    from ..kde import KDE


class Chains(Saveable):
    """Draws from a posterior, with their diagnostics. Made by `sample_pcn`.

    Attributes:
        prior: The prior; None after loading, if the file could not hold it.
    """

    _kind = "chains"

    def __init__(
        self, run: Run, prior: Prior | None, like: Any, vectorized: bool, bounds: dict[int, Any]
    ) -> None:
        self._run, self.prior, self._like, self._vectorized = run, prior, like, vectorized
        #: The support of each bounded parameter.
        self._bounds = bounds
        self._verdict: tuple[Run | None, str | None] = (None, None)
        self._extending = threading.Lock()

    @property
    def draws(self) -> Floats:
        """Shape ``(chain, draw, parameter)``, read-only."""
        return self._run.draws

    @property
    def log_likelihood(self) -> Floats:
        """The log likelihood of each draw, of shape ``(chain, draw)``."""
        return self._run.log_likelihood

    @property
    def acceptance_by_chain(self) -> Floats:
        """Each chain's share of accepted proposals since warm-up."""
        moves = self.draws.shape[1] * self.thin * self.moves
        return self._run.accepted / (moves * self._run.mixture.decisions)

    @property
    def acceptance_rate(self) -> float:
        """The share of accepted proposals since warm-up."""
        return self.acceptance_by_chain.mean()

    @property
    def beta(self) -> float:
        """The step size, which all chains share."""
        return np.float64(self._run.beta)

    @property
    def proposal(self) -> str:
        """The proposal that was used: ``"prior"``, ``"laplace"`` or ``"adaptive"``."""
        return self._run.proposal

    @property
    def warmup(self) -> int:
        """The warm-up steps that each chain took."""
        return self._run.warmup

    @property
    def thin(self) -> int:
        """The steps from one draw to the next."""
        return self._run.thin

    @property
    def moves(self) -> int:
        """The proposals in each step after warm-up."""
        return self._run.moves

    @property
    def keep(self) -> tuple[int, ...]:
        """The parameter that each column of `draws` holds."""
        return self._run.keep or tuple(range(self.draws.shape[2]))

    @property
    def converged(self) -> bool:
        """Whether split R-hat is at most 1.03, and nothing shows that a region was missed."""
        return self._doubt() is None

    def ess(self) -> Floats:
        """The bulk effective sample size of each stored parameter, over all chains."""
        return arviz_statistic("ess", self.draws, method="bulk")

    def rhat(self) -> Floats:
        """The rank-normalised split R-hat of each stored parameter."""
        return arviz_statistic("rhat", self.draws)

    def summary(self, level: float = 0.95) -> Summary:
        """Moments, intervals that hold `level` of the mass, and diagnostics."""
        names = tuple(f"theta[{index}]" for index in self.keep)
        return summarise(self.draws, names, check_level(level))

    def marginal(self, index: Any, **options: Any) -> "KDE":
        """The posterior density of one parameter, or the joint density of a list of them.

        Args:
            index: The parameter's position in the whole vector, also when `keep` was given.
            **options: As for `KDE`. The bounds default to the prior's support, and the bandwidth
                allows for autocorrelation.
        """
        from ..kde import KDE

        joint = np.ndim(index) > 0
        columns = [self._column(each) for each in (index if joint else [index])]
        supports = [self._bounds.get(self.keep[column]) for column in columns]
        options.setdefault("effective_size", "autocorrelation")
        if any(supports):
            pairs = [tuple(support or (None, None)) for support in supports]
            options.setdefault("bounds", pairs if len(pairs) > 1 else pairs[0])
        values = self.draws[..., columns].reshape(-1, len(columns))
        return KDE(values if len(columns) > 1 else values[:, 0], **options)

    def extend(
        self,
        draws: int,
        like: Any = None,
        *,
        prior: Any = None,
        progress: bool | None = None,
        executor: Any = None,
    ) -> Self:
        """Add `draws` draws to each chain, exactly as one longer run would have.

        The chains grow in place and are also returned. If the call is interrupted, they keep the
        draws made so far.

        Args:
            draws: How many more for each chain.
            like: The likelihood, which chains from a file need once.
            prior: The prior, if the file could not hold it.
            progress: As for `sample_pcn`.
            executor: As for `sample_pcn`.
        """
        draws = check_count(draws, "draws")
        with self._extending, progress_bar(progress) as bar:
            chains, count, width = self.draws.shape
            check_storage(chains, count + draws, width)
            target = self._target(like, prior, executor)
            self._add_draws(target, draws, bar)
        self._warn_unless_converged()
        return self

    def to_arviz(self) -> Any:
        """The draws as ``theta``, with their total log likelihood among the sample statistics.

        Returns:
            An ``InferenceData``, or from ArviZ 1.0 on an xarray ``DataTree``.
        """
        try:
            import arviz
            import xarray
        except ImportError as error:
            raise ImportError("to_arviz needs ArviZ: pip install arviz") from error

        chains, draws, _ = self.draws.shape
        axes = {"chain": np.arange(chains), "draw": np.arange(draws), "parameter": list(self.keep)}
        theta = (list(axes), self.draws.copy())
        total = (("chain", "draw"), self.log_likelihood.copy())
        both = xarray.Dataset({"theta": theta, "log_likelihood": total}, axes)
        groups = {"posterior": both[["theta"]], "sample_stats": both[["log_likelihood"]]}
        is_old = arviz.__version__.startswith("0.")
        return arviz.InferenceData(**groups) if is_old else xarray.DataTree.from_dict(groups)

    def plot(self, axes: Any = None, **options: Any) -> Any:
        """Draw the traces with `plot.traces`; returns the axes."""
        from .. import plot

        return plot.traces(self, axes, **options)

    def _repr_html_(self) -> str:
        sizes = dict(zip(("chains", "draws", "parameters"), self.draws.shape, strict=True))
        names = ("proposal", "beta", "acceptance_rate", "converged")
        return html_facts("Chains", sizes | {name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        chains, draws, width = self.draws.shape
        return (
            f"Chains(chains={chains}, draws={draws}, parameters={width}, "
            f"proposal={self.proposal!r}, beta={self.beta:.3g}, "
            f"acceptance_rate={self.acceptance_rate:.2f}, converged={self.converged})"
        )

    def _column(self, index: Any) -> int:
        dim = self.prior.dim if self.prior else max(self.keep) + 1
        if (position := check_index(index, "index", dim)) not in self.keep:
            raise ValueError(f"parameter {index} was not stored: keep was {list(self.keep)!s:.80}")
        return self.keep.index(position)

    def _target(self, like: Any, prior: Any, executor: Any) -> Target:
        """The target to continue on. One given anew must agree with the last draws."""
        is_new = like is not None or prior is not None
        like, prior = self._like if like is None else like, self.prior if prior is None else prior
        if like is None:
            raise ValueError("these chains were stored without code; call extend(draws, like)")
        if prior is None:
            raise ValueError("these chains were stored without their prior; pass it as prior=")
        chains, dim = self._run.walkers.white.shape
        rotate = may_rotate(self.proposal, self.thin * self.moves)
        target = Target(
            like, prior, self._vectorized, batch=chains, executor=executor, rotate=rotate
        )
        if target.dim != dim or (is_new and not self._agrees_with(target)):
            raise ValueError(
                "like and prior do not reproduce the last draws and their log likelihoods; pass "
                "the ones that made these chains, or start new chains with sample_pcn"
            )
        self._like, self.prior = like, target.prior
        return target

    def _agrees_with(self, target: Target) -> bool:
        white = self._run.walkers.white
        points = target.to_parameters(white).take(self.keep, axis=1, mode="clip")
        return np.allclose(points, self.draws[:, -1], atol=0) and np.allclose(
            target.log_likelihood(white), self.log_likelihood[:, -1], rtol=1e-7, atol=1e-4
        )

    def _add_draws(self, target: Target, draws: int, progress: Progress) -> None:
        run = self._run
        sampler = Sampler(target, run.mixture, run.beta, run.walkers, run.short_moves)
        self._run, failure = run.extended(sampler, draws, progress)
        if failure is None:
            return
        if count := self.draws.shape[1]:
            vars(failure)["chains"] = self
            failure.add_note(
                f"The {count:,} draws a chain so far are in this exception's `chains` attribute "
                "(at a prompt: sys.last_value.chains)."
            )
        try:
            raise failure
        finally:
            del failure  # its traceback holds this frame

    def _doubt(self) -> str | None:
        run, verdict = self._run, self._verdict
        if verdict[0] is not run:
            self._verdict = verdict = (run, doubt(run, self.prior))
        return verdict[1]

    def _warn_unless_converged(self) -> None:
        if reason := self._doubt():
            warn(f"The chains have not converged: {reason}.", ConvergenceWarning)

    def _own_state(self) -> dict[str, Any]:
        bounds = list(self._bounds.items())
        return {**self._run.state(), "vectorized": self._vectorized, "bounds": bounds}

    def _state(self) -> dict[str, Any]:
        return self._own_state() | prior_state(self.prior)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        run, prior = Run.from_state(state), prior_from_state(state)
        return cls(run, prior, None, bool(state["vectorized"]), dict(state["bounds"]))

    def __getstate__(self) -> dict[str, Any]:
        prior, like = if_picklable(self.prior), if_picklable(self._like)
        return {"own": self._own_state(), "prior": prior, "like": like}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_state(state["own"])))
        self.prior, self._like = state["prior"], state["like"]
