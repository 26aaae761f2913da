"""The other plots, rendered, against the lines that a user would write for the same picture."""

from collections.abc import Callable, Iterator
from functools import partial

import networkx
import numpy as np
from matplotlib import pyplot
from scipy import stats

import evidens as ev

from .. import sweep
from ..harness import Row, race
from ..network_data import random_parents


def _row(name: str, data, peer: str, script: Callable, target: float = 2, **options) -> Row:
    def rendered(draw: Callable) -> None:
        draw()
        pyplot.gcf().canvas.draw()
        assert pyplot.gca().has_data()
        pyplot.close("all")

    ours = partial(rendered, partial(getattr(ev.plot, name), data, **options))
    return race(f"`plot.{name}`", ours, {peer: partial(rendered, script)}, target, budget=0)


def rows() -> Iterator[Row]:
    pyplot.switch_backend("Agg")
    rng = np.random.default_rng(0)
    x, parents, prior = rng.normal(size=4000), random_parents(12, rng), stats.norm(0, 3)
    scan, groups = ev.KDE(x, bandwidth="lscv").selection, ev.density_by_group(x, x > x[::-1], 200)

    def criterion() -> None:
        pyplot.semilogx(scan.bandwidths, scan.scores, ".-")
        pyplot.legend([pyplot.axvline(scan.bandwidth)], ["chosen"])

    def posterior() -> None:
        density = stats.gaussian_kde(x)(points := np.linspace(-4, 4, 600))
        curves = np.c_[prior.pdf(points), density / prior.pdf(points), density]
        pyplot.legend(pyplot.plot(points, curves), ["prior", "likelihood", "posterior"])

    scripts = {
        "traces": (x.reshape(4, -1, 1), lambda: pyplot.plot(x.reshape(4, -1).T, lw=0.5, alpha=0.6)),
        "cross_validation": (scan, criterion),
        "groups": (
            groups,
            lambda: pyplot.legend(pyplot.plot(groups.points, groups.values.T), "ab"),
        ),
    }
    # These only pass numbers on, as a front door does.
    yield sweep.worst(_row(n, data, "Matplotlib", s, 1 / 1.2) for n, (data, s) in scripts.items())
    yield _row("posterior", x, "SciPy and Matplotlib", posterior, prior=prior)
    graph = networkx.DiGraph(parents)
    yield _row("network", parents, "NetworkX", partial(networkx.draw_networkx, graph))
