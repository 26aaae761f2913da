"""A progress bar that costs nothing on short runs."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .checks import check_flag

#: With ``progress=None``, a bar appears once a run has taken this long.
QUIET_SECONDS = 2.0


class Progress:
    """Counts work, and opens a tqdm bar after `delay` seconds."""

    def __init__(self, delay: float, total: int | None, unit: str) -> None:
        self._opens_at = time.monotonic() + delay
        self._unit = unit
        self._bar: Any = None
        self.restart(total)

    def restart(self, total: int | None, label: str | None = None) -> None:
        """Begin a new stage of `total` units, or of unknown length."""
        self.close()
        self._total, self._label, self._done = total, label, 0

    def update(self, amount: int = 1) -> None:
        """Record `amount` more units of work."""
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif time.monotonic() >= self._opens_at:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label, total=self._total, initial=self._done, unit=self._unit
            )

    def close(self) -> None:
        """Finish the bar, if one is showing."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def progress_bar(
    progress: bool | None, total: int | None = None, unit: str = "step"
) -> Iterator[Progress]:
    """A bar on stderr: always, never, or (None) on long runs in a terminal or a notebook."""
    if progress is None:
        is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
        delay = QUIET_SECONDS if is_terminal or "ipykernel" in sys.modules else float("inf")
    else:
        delay = 0.0 if check_flag(progress, "progress") else float("inf")
    bar = Progress(delay, total, unit)
    try:
        yield bar
    finally:
        bar.close()
