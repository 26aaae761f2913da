"""A replacement for ``sklearn.neighbors.KernelDensity``."""

import functools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._support.arrays import as_floats
from ._support.checks import check_choice, check_count, check_flag, check_number, check_positive
from ._support.types import Floats
from .kde.fitted import KDE
from .kde.options import prepare
from .kde.sample import Sample

__all__ = ["KernelDensity", "robust_score"]

_KERNELS = {
    "gaussian": "gaussian",
    "epanechnikov": "epanechnikov",
    "tophat": "uniform",
    "linear": "triangular",
}
_METRICS = ("euclidean", "l2", "minkowski", "p")


class KernelDensity(BaseEstimator):
    """scikit-learn's estimator, with exact sums, selectors and bounds.

    Args:
        bandwidth: The h, in the data's units, or the name of a selector: see
            `evidens.select_bandwidth`. Unlike scikit-learn's, ``"scott"`` and ``"silverman"``
            follow the data's scale; with several features both mean ``"normal_reference"``.
        algorithm: Checked, but evidens picks its own method. Likewise `breadth_first` and
            `leaf_size`: none of them changes an exact result.
        kernel: ``"gaussian"``, ``"epanechnikov"``, ``"tophat"`` or ``"linear"``.
        metric: The Euclidean metric, under any of its names.
        atol: A tolerance, which the exact result always meets. Likewise `rtol`.
        metric_params: None, or ``{"p": 2}``.
        bounds: As for `evidens.KDE`. Likewise `boundary`, `adaptive` and `bias_correction`.

    Attributes:
        bandwidth_: The h in use. A selector gives one for each of several features.
        kde_: The fit as an `evidens.KDE`.
    """

    def __init__(
        self,
        *,
        bandwidth: Any = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        bounds: Any = None,
        boundary: str = "linear",
        adaptive: bool = False,
        bias_correction: bool = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.bounds = bounds
        self.boundary = boundary
        self.adaptive = adaptive
        self.bias_correction = bias_correction

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of `X`. `y` is there for pipelines."""
        self._check_parameters()
        rows = self._rows(X, reset=True)
        weights = None if sample_weight is None else as_floats(sample_weight, "sample_weight")
        if weights is not None and weights.ndim == 0:
            weights = np.full(len(rows), weights)
        sample, options = prepare(
            X if hasattr(self, "feature_names_in_") else rows,
            True,  # rows are observations, however few
            bandwidth=self._native_bandwidth(rows.shape[1]),
            kernel=_KERNELS[self.kernel],
            weights=weights,
            bounds=self.bounds,
            boundary=self.boundary,
            adaptive=self.adaptive,
            bias_correction=self.bias_correction,
        )
        self.kde_ = KDE._of(sample.copy(), options)
        self.bandwidth_ = self.kde_.bandwidth if isinstance(self.bandwidth, str) else self.bandwidth
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density at each row."""
        kde = self._fitted()
        return kde.logpdf(self._rows(X, reset=False)).reshape(-1)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The total log density: ``-inf`` if a row is out of reach. See `robust_score`."""
        return self.score_samples(X).sum()

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw rows, with any kernel. One seed gives other draws than in scikit-learn."""
        kde, count = self._fitted(), check_count(n_samples, "n_samples", minimum=0)
        if random_state is None or isinstance(random_state, np.random.RandomState):
            random_state = check_random_state(random_state).randint(1 << 31, size=4)
        return kde.sample(count, random_state).reshape(count, kde.dimensions)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kde_")

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """Kept, as a search asks thrice a fit and reading the signature outlasts small fits."""
        return super()._get_param_names()

    def _fitted(self) -> KDE:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.kde_

    def _rows(self, X: Any, *, reset: bool) -> Floats:
        """A checked table. Plain arrays skip scikit-learn's checks, which outlast a small fit."""
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
            fits = reset or X.shape[1] == self.n_features_in_
            if fits and not hasattr(self, "feature_names_in_") and np.isfinite(X).all():
                self.n_features_in_: int = X.shape[1]
                return X
        if isinstance(X, np.ma.MaskedArray):
            X = as_floats(X, "X")
        return validate_data(self, X, dtype=np.float64, reset=reset)

    def _native_bandwidth(self, features: int) -> Any:
        if isinstance(self.bandwidth, str):
            is_rule = features > 1 and self.bandwidth in ("scott", "silverman")
            return "normal_reference" if is_rule else self.bandwidth
        if self.kernel == "tophat" and np.ndim(self.bandwidth) == 0:
            # scikit-learn's tophat leaves out its edge, which matters on a lattice. As a sum of
            # squares is rounded, with several features the edge must move further.
            radius = check_positive(self.bandwidth, "bandwidth")
            return math.nextafter(radius, 0) if features == 1 else radius * (1 - 2**-50)
        return self.bandwidth

    def _check_parameters(self) -> None:
        check_choice(self.kernel, "kernel", _KERNELS)
        check_choice(self.metric, "metric, which must be Euclidean,", _METRICS)
        check_choice(self.algorithm, "algorithm", ("auto", "ball_tree", "kd_tree"))
        check_flag(self.breadth_first, "breadth_first")
        check_count(self.leaf_size, "leaf_size")
        if min(check_number(self.atol, "atol"), check_number(self.rtol, "rtol")) < 0:
            raise ValueError(f"atol and rtol must not be negative; got {self.atol}, {self.rtol}")
        if self.metric_params not in (None, {}, {"p": 2}):
            raise ValueError(
                "metric_params must be None or {'p': 2}, as the metric must be Euclidean; got "
                f"{self.metric_params!r}"
            )


def robust_score(estimator: Any, X: ArrayLike, y: Any = None) -> float:
    """A scorer for ``GridSearchCV(scoring=...)`` that one isolated row cannot decide.

    It is the total of ``log(f + g / n)``, where f is the estimate, n the number of training rows,
    and g a Cauchy density fitted to each of their features by median and interquartile range.

    Args:
        estimator: A fitted `KernelDensity`, or a pipeline that ends in one.
        X: The rows to score.
        y: Not used.
    """
    while isinstance(estimator, Pipeline):
        X, estimator = estimator[:-1].transform(X) if len(estimator) > 1 else X, estimator[-1]
    if not isinstance(estimator, KernelDensity):
        raise TypeError(
            "estimator must be an evidens.sklearn.KernelDensity, or a pipeline that ends in one; "
            f"got {type(estimator).__module__}.{type(estimator).__name__}"
        )
    logs, sample = estimator.score_samples(X), estimator.kde_._sample
    floor = _log_cauchy(sample, as_floats(X, "X")) - math.log(sample.effective_size)
    return float(np.logaddexp(logs, floor).sum())


def _log_cauchy(sample: Sample, rows: Floats) -> Floats:
    low, centre, high = np.quantile(
        sample.values, [0.25, 0.5, 0.75], axis=0, weights=sample.weights, method="inverted_cdf"
    )
    # A feature that is mostly one value has no interquartile range, and a constant one no range.
    whole = np.where(sample.high > sample.low, sample.high - sample.low, 1.0)
    scale = np.where(high > low, high - low, whole) / 2
    return (np.log(scale / np.pi) - 2 * np.log(np.hypot(rows - centre, scale))).sum(axis=1)
