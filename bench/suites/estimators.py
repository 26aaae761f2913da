"""What the options of a one-dimensional density gain in error and cost in time."""

from collections.abc import Iterator

import numpy as np
from getdist import MCSamples, chains

import evidens as ev

from ..harness import Row, best_time

chains.print_load_details = False
POINTS = np.linspace(-4.5, 4.5, 3001)
SAMPLES = 8
UNEVEN = (3, 4, 5, 14)


def rows() -> Iterator[Row]:
    for size in (200, 2000, 20_000):
        yield from errors(size)
    yield from costs()


def getdist_values(data: np.ndarray) -> np.ndarray:
    curve = MCSamples(samples=data, names=["x"]).get1DDensity("x")
    curve.normalize("integral", in_place=True)
    return curve.Prob(POINTS)


def relative_errors(number: int, size: int, rng: np.random.Generator) -> dict[str, float]:
    """The log of each estimator's integrated squared error over the best fixed bandwidth's."""
    truth = ev.theory.marron_wand(number)
    data, exact = truth.sample(size, rng), truth.pdf(POINTS)

    def error(values):
        return np.square(values - exact).sum()

    trials = truth.optimal_bandwidth(size) * np.geomspace(0.4, 2.5, 25)
    best = min(error(ev.density(data, POINTS, bandwidth=h).values) for h in trials)
    found = {"getdist": getdist_values(data), "auto": ev.density(data, POINTS).values}
    for option in ("bias_correction", "adaptive"):
        found[option] = ev.density(data, POINTS, **{option: True}).values
    return {name: np.log(error(values) / best) for name, values in found.items()}


def errors(size: int) -> Iterator[Row]:
    rng = np.random.default_rng([8191, size])
    logs = {k: [relative_errors(k, size, rng) for _ in range(SAMPLES)] for k in range(1, 16)}

    def mean(name, numbers=logs):
        return float(np.exp(np.mean([run[name] for k in numbers for run in logs[k]])))

    for option in ("bias_correction", "adaptive"):
        work = f"Error with `{option}`, n = {size:,}"
        yield Row(work, mean(option), "getdist", mean("getdist"), "", 1 / 0.9)
    work = f"Error with `adaptive` on densities 3, 4, 5 and 14, n = {size:,}"
    each = ", ".join(f"{mean('auto', [k]) / mean('adaptive', [k]):.2f}" for k in UNEVEN)
    yield Row(
        work,
        mean("adaptive", UNEVEN),
        "the default",
        mean("auto", UNEVEN),
        "",
        1 / 0.7,
        note=f"each: {each}",
    )


def costs() -> Iterator[Row]:
    rng = np.random.default_rng(12)
    data, weights = rng.gamma(3, size=1_000_000), rng.random(1_000_000)
    options = {
        "weights": {"weights": weights},
        "linear bounds": {"bounds": (0, None)},
        "reflecting bounds": {"bounds": (0, None), "boundary": "reflect"},
        "the Epanechnikov": {"kernel": "epanechnikov"},
        "the triweight": {"kernel": "triweight"},
        "`bias_correction`": {"bias_correction": True},
        "`adaptive`": {"adaptive": True},
    }
    plain = best_time(lambda: ev.density(data))
    for name, chosen in options.items():
        assert abs(ev.density(data, **chosen).mass - 1) < 0.01
        ours = best_time(lambda chosen=chosen: ev.density(data, **chosen))
        target = 1 / 5 if "adaptive" in chosen else 1 / 2
        yield Row(f"`density(x)` with {name}, 1e6 values", ours, "without", plain, target=target)
