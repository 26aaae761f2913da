"""The fitted distribution, in any dimension."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import as_floats
from .._support.checks import check_count, check_level
from .._support.randomness import as_generator
from .._support.saving import Saveable
from .._support.types import Floats, Seed
from .calls import engine
from .curve import Curve
from .kernels import Kernel
from .options import DensityOptions, Options, prepare
from .sample import Sample
from .state import fit_from_state, fit_state
from .univariate.uncertainty import Band

MAX_DERIVATIVE = 6
MAX_MOMENT = 12
#: Most numbers that one call of `sample` returns.
MAX_DRAWN = 1 << 31


class Interval(NamedTuple):
    """The values from `low` to `high`."""

    low: float
    high: float


class KDE(Saveable):
    """A kernel density estimate, as a distribution.

    It keeps a copy of the data. In one dimension, points may have any shape and a number gives a
    number; for d > 1 they are ``(m, d)``.

    Args:
        data: Observations, ``(n,)`` or ``(n, d)``.

    Keyword Args:
        bandwidth: The h of ``K(u / h) / h`` in the data's units (for d > 1 also one per axis), or
            the name of a selector: see `select_bandwidth`. Default ``"auto"``.
        bandwidth_matrix: Instead of `bandwidth`, the H of ``det(H)^(-1/2) K(H^(-1/2) u)``.
        kernel: A name or an `evidens.kernel`. Default ``"gaussian"``.
        weights: A nonnegative weight for each row, on any scale.
        log_weights: Their logarithms instead, with any offset.
        effective_size: How many independent draws the rows are worth, for selectors and bands: a
            number, or ``"autocorrelation"`` for rows in chain order. Default: Kish's size.
        bounds: ``(low, high)``, with ``None`` for an open end; for d > 1, one pair per axis.
        boundary: ``"linear"`` (the default, first-order correct at a bound), ``"reflect"`` or
            ``"periodic"``.
        nan_policy: ``"raise"`` (the default), or ``"omit"`` to leave out rows with missing values.
        bias_correction: Apply the multiplicative bias correction.
        adaptive: Use local bandwidths, from `bandwidth` up to 16 times it: narrow only where
            the data shows fine structure. This includes the bias correction.
    """

    _kind = "kde"

    def __init__(self, data: ArrayLike, **options: Unpack[DensityOptions]) -> None:
        sample, settings = prepare(data, **options)
        self._set_up(sample.copy(), settings)

    @classmethod
    def _of(cls, sample: Sample, options: Options, selection: Any = None) -> Self:
        """A fit to a checked sample that nobody else will edit."""
        kde = cls.__new__(cls)
        kde._set_up(sample, options, selection)
        return kde

    def _set_up(self, sample: Sample, options: Options, selection: Any = None) -> None:
        self._sample, self._options = sample, options
        self._fit = engine(sample).Fit(sample, options)
        if selection is not None:
            self._fit.selection = selection

    @property
    def bandwidth(self) -> Any:
        """The h in use, in the data's units; for d > 1, one per axis."""
        return self._fit.bandwidth

    @property
    def bandwidth_matrix(self) -> Floats:
        """The ``(d, d)`` bandwidth matrix."""
        return self._fit.bandwidth_matrix

    @property
    def selection(self) -> Any:
        """The rule that chose the bandwidth and its criterion curve; None if it was given."""
        return self._fit.selection

    @property
    def effective_size(self) -> float:
        """How many independent draws the rows are worth."""
        return self._sample.effective_size

    @property
    def kernel(self) -> Kernel:
        """The kernel in use."""
        return self._options.kernel

    @property
    def dimensions(self) -> int:
        """The number of columns, d."""
        return self._sample.dimensions

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the data's columns, if it had any."""
        return self._sample.names

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`."""
        return self._fit.pdf(x)

    def logpdf(self, x: ArrayLike) -> Any:
        """The log density at `x`, accurate however far out."""
        return self._fit.logpdf(x)

    def loo_logpdf(self) -> Floats:
        """Each observation's log density without itself, in the order of the rows.

        Rows omitted as missing have no entry. The bandwidth stays that of the full fit. Beyond
        200 rows or 3 dimensions, so do the pilot and normalising constant that some options use.
        """
        if self._sample.summarised:
            raise ValueError(
                "loo_logpdf needs the observations, and this fit comes from a sketch that no "
                "longer holds them; call logpdf on them, or fit a KDE to them"
            )
        logs = self._fit.loo_logpdf()
        if self._sample.weightless is None:
            return logs
        rows, values = self._sample.weightless
        return np.insert(logs, rows - np.arange(len(rows)), self.logpdf(values))

    def grid(self, points: Any = None) -> Curve:
        """The density as a curve, with `points` as for `density`."""
        return self._fit.grid(points)

    def sample(self, size: int, rng: Seed = None) -> Floats:
        """Draw `size` values, or rows for d > 1."""
        count = check_count(size, "size", minimum=0, maximum=MAX_DRAWN // self.dimensions)
        return self._fit.sample(count, as_generator(rng))

    def mode(self) -> Any:
        """Where the density is highest."""
        return self._fit.mode()

    def levels(self, masses: ArrayLike) -> Any:
        """The heights above which the density holds each of these probabilities."""
        shares = as_floats(masses, "masses")
        for share in shares.flat:
            check_level(share, "masses")
        return self._fit.levels(shares.reshape(-1)).reshape(shares.shape)[()]

    def mean(self) -> Any:
        """The mean of the estimate."""
        return self._fit.mean()

    def covariance(self) -> Floats:
        """Its ``(d, d)`` covariance, which includes the kernel's own."""
        return self._fit.covariance()

    def std(self) -> Any:
        """Its standard deviation; for d > 1, one per axis."""
        return self._fit.std()

    def var(self) -> Any:
        """Its variance; for d > 1, one per axis."""
        std = self.std()
        return std * std

    def moment(self, order: int, *, central: bool = False) -> float:
        """The mean of ``x ** order``, or of ``(x - mean) ** order`` if `central` (d = 1)."""
        fit = self._univariate("moment")
        order = check_count(order, "order", minimum=0, maximum=MAX_MOMENT)
        return fit.moment(order, fit.mean() if central else 0.0, 1.0)

    def skewness(self) -> float:
        """The third standardised moment (d = 1)."""
        return self._univariate("skewness").moment(3, self.mean(), self.std())

    def kurtosis(self) -> float:
        """The fourth standardised moment minus 3 (d = 1)."""
        return self._univariate("kurtosis").moment(4, self.mean(), self.std()) - 3

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value up to `x` (d = 1)."""
        return self._univariate("cdf").cdf(x)

    def sf(self, x: ArrayLike) -> Any:
        """The probability of a value above `x` (d = 1)."""
        return self._univariate("sf").sf(x)

    def probability(self, low: ArrayLike, high: ArrayLike) -> Any:
        """The probability of a value between `low` and `high` (d = 1)."""
        return self._univariate("probability").probability(low, high)

    def ppf(self, q: ArrayLike) -> Any:
        """The quantiles at probabilities `q` (d = 1)."""
        return self._univariate("ppf").ppf(q)

    def median(self) -> float:
        """The quantile at one half (d = 1)."""
        return float(self._univariate("median").ppf(0.5))

    def interval(self, level: float = 0.95) -> Interval:
        """The interval that holds `level` and leaves equal tails (d = 1)."""
        tail = (1 - check_level(level)) / 2
        return Interval(*self._univariate("interval").ppf([tail, 1 - tail]).tolist())

    def hdi(self, level: float = 0.95) -> list[Interval]:
        """The smallest set that holds `level`, as intervals from left to right (d = 1)."""
        _, ends = self._univariate("hdi").highest_region(check_level(level))
        return [Interval(*pair) for pair in ends.tolist()]

    def derivative(self, x: ArrayLike, order: int = 1) -> Any:
        """A derivative of the density, up to the sixth; one-sided at a kernel's kinks (d = 1)."""
        order = check_count(order, "order", minimum=0, maximum=MAX_DERIVATIVE)
        return self._univariate("derivative").derivative(x, order)

    def modes(self) -> Floats:
        """Every local maximum, from left to right (d = 1)."""
        return self._univariate("modes").modes()

    def band(self, points: Any = None, level: float = 0.95) -> Band:
        """The curve with pointwise intervals for the smoothed density (d = 1).

        They allow for the weights and for `effective_size`, but not for the bias of smoothing.
        """
        return self._univariate("band").band(points, check_level(level))

    def marginal(self, axes: Any) -> "KDE":
        """The estimate with all other axes integrated out (d > 1, Gaussian kernel)."""
        return self._of(*self._multivariate("marginal").marginal(axes))

    def conditional(self, given: Mapping[Any, float]) -> "KDE":
        """The estimate of the other axes, given ``{axis: value}`` (d > 1, Gaussian kernel)."""
        return self._of(*self._multivariate("conditional").conditional(given))

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.density`, `plot.contours` (d = 2) or `plot.corner`; returns the axes."""
        from .. import plot

        draw: Any = {1: plot.density, 2: plot.contours}.get(self.dimensions, plot.corner)
        return draw(self, ax, **options)

    def __repr__(self) -> str:
        options = self._options
        columns = f" x {self.dimensions}" if self.dimensions > 1 else ""
        order = f" of order {self.kernel.order}" if self.kernel.signed else ""
        rule = f" by {self.selection.rule}" if self.selection else ""
        widths = " x ".join(f"{h:.4g}" for h in np.atleast_1d(self.bandwidth))
        parts = [f"{self._sample.size:,} rows{columns}", self.kernel.name + order]
        parts.append(f"bandwidth {widths}{rule}")
        if not math.isclose(self.effective_size, self._sample.size):
            parts.append(f"effective size {self.effective_size:,.0f}")
        if options.bounds:
            ends = " x ".join(f"({a:g}, {b:g})" for a, b in options.bounds)
            parts.append(f"{options.boundary} bounds {ends}")
        parts += ["adaptive"] * options.adaptive + ["bias-corrected"] * options.bias_correction
        return f"KDE({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)

    def _state(self) -> dict[str, Any]:
        return fit_state(self._sample, self._options, self._fit)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls._of(*fit_from_state(state))

    def _univariate(self, method: str) -> Any:
        if self.dimensions > 1:
            raise ValueError(
                f"{method} needs one-dimensional data, and this fit has {self.dimensions} "
                "dimensions; call it on kde.marginal(axis)"
            )
        return self._fit

    def _multivariate(self, method: str) -> Any:
        if self.dimensions == 1:
            raise ValueError(f"{method} needs data in two or more dimensions")
        return self._fit
