"""Timing and result rows shared by every suite.

A suite is a module in ``bench/suites`` with a generator ``rows()`` that yields `Row`s. It checks
each answer before it yields the row.
"""

import importlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One comparison. `peer` names the other side, which may be another call of evidens."""

    work: str
    ours: float
    peer: str
    theirs: float
    unit: str = "s"
    #: The least acceptable `ratio`; None for a row that is only shown.
    target: float | None = 2.0
    higher_is_better: bool = False
    note: str = ""

    @property
    def ratio(self) -> float:
        """How many times better evidens is."""
        return self.ours / self.theirs if self.higher_is_better else self.theirs / self.ours

    @property
    def margin(self) -> float:
        """Below 1 where the target is missed."""
        return self.ratio / self.target if self.target else float("inf")

    def line(self) -> str:
        """The row in a Markdown table."""
        verdict = (
            "" if self.target is None else f"{self.target:.3g}{' **missed**' * (self.margin < 1)}"
        )
        ours, theirs = quantity(self.ours, self.unit), quantity(self.theirs, self.unit)
        cells = (self.work, ours, self.peer, theirs, quantity(self.ratio, ""), verdict, self.note)
        return f"| {' | '.join(cells)} |"


def quantity(value: float, unit: str) -> str:
    if unit == "s":
        for scale, name in ((1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * scale:
                return f"{value / scale:.3g} {name}"
    return (f"{value:,.0f} {unit}" if value >= 999.5 else f"{value:.3g} {unit}").rstrip()


def best_time(call: Callable[[], object], budget: float = 0.25) -> float:
    """Shortest wall time of repeated calls, in seconds.

    The first call warms caches and compilers. It counts only if it takes over a second, so warm up
    a compiling peer beforehand.
    """

    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    if (first := once()) > 1:
        return first
    deadline = time.perf_counter() + budget
    times = [once(), once()]
    while time.perf_counter() < deadline:
        times.append(once())
    return min(times)


def race(
    work: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    target: float | None = 2.0,
    note: str = "",
    budget: float = 0.25,
) -> Row:
    """Time evidens and each peer, and compare with the fastest peer."""
    our_time = best_time(ours, budget)
    times = {name: best_time(call, budget) for name, call in peers.items()}
    fastest, *others = sorted(times, key=times.__getitem__)
    slower = ", ".join(f"{name} {times[name] / our_time:.3g}x" for name in others)
    note = "; ".join(filter(None, (note, slower)))
    return Row(work, our_time, fastest, times[fastest], target=target, note=note)


def run_suite(name: str) -> list[Row]:
    """A suite's rows, each also shown on standard error as it arrives."""
    rows = []
    for row in importlib.import_module(f"bench.suites.{name}").rows():
        print(row.line(), file=sys.stderr, flush=True)
        rows.append(row)
    return rows
