"""The public sketch."""

import threading
from dataclasses import asdict, replace
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from ..._support.checks import check_count, check_number
from ..._support.saving import Saveable
from ..fitted import KDE
from ..options import DensityOptions, check_inside, read_options
from ..totals import Totals, read_chunk
from .contents import Contents
from .state import summary_from_state, summary_state

_ROW_OPTIONS = ("weights", "log_weights", "nan_policy")


class DensitySketch(Saveable):
    """A summary of a one-dimensional stream, under 8 MB, from which a density can be made later.

    It needs no range or bandwidth beforehand. Sketches of parts of the data merge in any order. At
    any bandwidth from `resolution` up, the density is within 1e-6 of the peak of the one made from
    all the rows for the Gaussian kernel, and within 1e-4 for the Epanechnikov.
    """

    _kind = "sketch"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Replaced as one, so a refused or interrupted call changes nothing.
        self._contents = Contents()

    @property
    def count(self) -> int:
        """The number of rows added, not counting those that were missing or had no weight."""
        return self._contents.totals.rows

    @property
    def effective_size(self) -> float:
        """Kish's effective size of those rows."""
        return self._contents.totals.kish_size

    @property
    def nbytes(self) -> int:
        """The memory that the summary takes."""
        return self._contents.summary.nbytes

    @property
    def resolution(self) -> float:
        """The least bandwidth that the sketch supports; 0 while it holds the data exactly."""
        return self._contents.resolution

    def update(
        self,
        chunk: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        log_weights: ArrayLike | None = None,
        nan_policy: str = "raise",
    ) -> None:
        """Add some rows. If they are refused, the sketch is unchanged.

        Args:
            chunk: A vector of observations, which may be empty, or one number.
            weights: A nonnegative weight for each, on the same scale in every chunk. Default 1.
            log_weights: Their logarithms instead.
            nan_policy: ``"raise"``, or ``"omit"`` to leave out missing values.
        """
        sample, more = read_chunk(chunk, weights, log_weights, nan_policy)
        if sample is None:
            return
        if sample.dimensions > 1:
            raise ValueError(
                f"chunk has {sample.dimensions} columns, and a sketch is one-dimensional; keep "
                "one sketch for each column"
            )
        with self._lock:
            self._contents = self._contents.with_chunk(sample, more)

    def merge(self, other: "DensitySketch") -> None:
        """Add the rows of another sketch, which is left as it is."""
        if not isinstance(other, DensitySketch):
            raise TypeError(
                f"other must be a DensitySketch, not {type(other).__name__}; add data with update"
            )
        with self._lock:
            self._contents += other._contents

    def to_kde(self, **options: Unpack[DensityOptions]) -> KDE:
        """The density of the rows added so far.

        Args:
            **options: As for `KDE`, except those about rows, which `update` takes. A selector
                gives at least `resolution`, and a smaller number is refused.
        """
        if misplaced := options.keys() & _ROW_OPTIONS:
            raise TypeError(f"{min(misplaced)} describes rows, so pass it to update, not to to_kde")
        if isinstance(size := options.get("effective_size"), str):
            raise ValueError(
                f"effective_size={size!r} needs the rows in order, which a sketch does not keep; "
                "give a number"
            )
        settings = read_options(options, 1)
        if not (contents := self._contents).totals.rows:
            raise ValueError("the sketch is empty; add data with update first")
        sample = contents.sample(size)
        check_inside(sample, settings)
        selection = None
        if isinstance(settings.bandwidth, str):
            selection = contents.select(sample, settings)
            settings = replace(settings, bandwidth=selection.bandwidth)
        elif settings.bandwidth < contents.resolution:
            raise ValueError(
                f"bandwidth is {settings.bandwidth:g}, below this sketch's resolution of "
                f"{contents.resolution:g}; use at least sketch.resolution"
            )
        return KDE._of(sample, settings, selection)

    def __repr__(self) -> str:
        if not self.count:
            return "DensitySketch(empty)"
        totals = self._contents.totals
        return (
            f"DensitySketch({self.count:,} rows from {totals.low:.4g} to {totals.high:.4g}, "
            f"resolution {self.resolution:.3g})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)

    def _state(self) -> dict[str, Any]:
        summary, totals = (contents := self._contents).summary, contents.totals
        numbers = {name: float(value) for name, value in asdict(totals).items() if totals.rows}
        return {**summary_state(summary), **numbers, "rows": totals.rows}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        sketch = cls()
        if rows := check_count(state["rows"], "rows", minimum=0):
            names = ("weight", "squares", "log_unit", "low", "high")
            totals = Totals(rows, *(check_number(state[name], name) for name in names))
            if not (totals.weight > 0 and totals.squares > 0 and totals.low <= totals.high):
                raise ValueError("the sketch's totals do not describe any rows")
            sketch._contents = Contents(summary_from_state(state), totals)
        return sketch
