"""A likelihood and a prior, checked and joined."""

from typing import Any

from .._support.checks import check_flag
from .._support.types import Floats
from .maps import Affine
from .mixture import Mixture
from .model import Likelihood, Model, PythonLikelihood
from .pointer import Compiled, function_address
from .priors import as_prior
from .regression import Regression
from .remote import RemoteModel
from .rotation import Rotated
from .walkers import Move, Trace, Walkers


class Target:
    """A posterior in white coordinates, where the prior is N(0, I). Points are rows.

    Args:
        like: As in the public calls, as are `prior` and `vectorized`.
        batch: Rows in each call of a vectorised callable; None for as many as there are.
        executor: Where to evaluate and move points, in `batch` tasks at most; None for here.
        rotate: As for `Model`.
    """

    def __init__(
        self,
        like: Any,
        prior: Any,
        vectorized: bool = False,
        *,
        batch: int | None = None,
        executor: Any = None,
        rotate: bool = False,
    ) -> None:
        self.likelihood = _as_likelihood(like, check_flag(vectorized, "vectorized"), batch)
        self.prior = as_prior(prior)
        if self.likelihood.dim not in (None, self.prior.dim):
            raise ValueError(
                f"the likelihood has {self.likelihood.dim} parameters but the prior has "
                f"{self.prior.dim}; give the prior one entry for each"
            )
        #: The number of white coordinates, which for a Gaussian process is not `prior.dim`.
        self.dim = self.prior.transform.inputs
        self.model = Model(self.likelihood, self.prior.transform, rotate=rotate)
        self.runner: Model | RemoteModel = (
            self.model if executor is None else RemoteModel(self.model, executor, batch or 1)
        )
        #: Points at which the likelihood has been evaluated.
        self.calls = 0

    @property
    def regression(self) -> Regression | None:
        """The likelihood, if it is built in and its predictors are affine in white coordinates."""
        if isinstance(self.likelihood, Regression) and isinstance(self.prior.transform, Affine):
            return self.likelihood
        return None

    @property
    def log_concave(self) -> bool:
        """Whether the posterior is known to be, and so to have one mode."""
        return self.regression is not None and self.regression._concave

    def log_likelihood(self, white: Floats) -> Floats:
        """The value at each row. NaN and +inf raise an error that shows the point."""
        self.calls += len(white)
        return self.runner.log_likelihood(white)

    def advance(
        self, mixture: Mixture, move: Move, walkers: Walkers, steps: int, trace: Trace | None
    ) -> Walkers:
        """The walkers after `steps` steps about `mixture`: a pure function of the arguments."""
        self.calls += steps * len(walkers.keys)
        return self.runner.advance(mixture, move, walkers, steps, trace)

    def to_parameters(self, white: Floats) -> Floats:
        """The parameters at each row."""
        return self.model.transform(white)

    def to_white(self, parameters: Floats) -> Floats:
        """White coordinates that `to_parameters` takes to each row."""
        white, transform = self.prior._whiten(parameters), self.model.transform
        return transform.turn(white) if isinstance(transform, Rotated) else white


def _as_likelihood(like: Any, vectorized: bool, batch: int | None) -> Likelihood:
    if isinstance(like, Compiled) and vectorized:
        raise ValueError("a Compiled likelihood takes one point a call; leave vectorized out")
    if isinstance(like, Likelihood) and type(like).__call__ is Likelihood.__call__:
        return like
    if function_address(like) is not None:
        raise TypeError("like is a C function; wrap it as evidens.likelihoods.Compiled(like)")
    if not callable(like) or isinstance(like, type):
        raise TypeError(
            "like must be an object made from evidens.likelihoods, or a function that returns the "
            f"log likelihood of a parameter vector; got {like!r:.80}"
        )
    return PythonLikelihood(like, vectorized, batch)
