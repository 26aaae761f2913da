"""Time to choose a bandwidth, and to draw a density with every default."""

import logging
import warnings

import numpy as np

import evidens as ev

from ..harness import Row, best_time, race

MIXTURE = ev.theory.marron_wand(6)


def check_near_best(h, size, kernel="gaussian", factor=1.3):
    best = MIXTURE.mise(MIXTURE.optimal_bandwidth(size, kernel), size, kernel)
    assert MIXTURE.mise(h, size, kernel) < factor * best, (h, size, kernel)


def default_peers(x):
    """Each peer's own automatic density on its own grid."""
    import arviz
    from getdist import MCSamples, chains
    from KDEpy import FFTKDE

    chains.print_load_details = False
    return {
        "KDEpy ISJ": lambda: FFTKDE(bw="ISJ").fit(x).evaluate(),
        "getdist": lambda: MCSamples(samples=x, names=["x"]).get1DDensity("x"),
        "ArviZ": lambda: arviz.kde(x),
    }


def runs(call):
    try:
        call()
    except (ValueError, ArithmeticError):
        return False
    return True


def default_density_rows(rng):
    for size in (100, 1000, 10_000, 100_000, 1_000_000):
        x = MIXTURE.sample(size, rng)
        check_near_best(ev.density(x).bandwidth, size)
        peers = {name: call for name, call in default_peers(x).items() if runs(call)}
        target = 3 if size == 1_000_000 else 2
        yield race(f"density, all defaults, n = {size:,}", lambda x=x: ev.density(x), peers, target)


def shape_rows(rng):
    z, u = rng.standard_normal(1_000_000), rng.random(1_000_000)
    normal = best_time(lambda: ev.select_bandwidth(z))
    for name, x, options in [
        ("Cauchy", z / rng.standard_normal(len(z)), {}),
        ("log-normal", np.exp(3 * z), {}),
        ("distant modes", z + 100 * (u < 0.5), {}),
        ("sorted", np.sort(z), {}),
        ("rounded", z.round(2), {}),
        ("repeated rows", np.repeat(z[:50_000], 20), {}),
        ("mostly zero", np.where(u < 0.8, 0, np.exp(z)), {}),
        ("float32", z.astype(np.float32), {}),
        ("weights", z, {"weights": u}),
        ("bounds", np.abs(z), {"bounds": (0, None)}),
    ]:
        assert 1e-4 < ev.select_bandwidth(x, **options) < 0.2, name
        ours = best_time(lambda x=x, options=options: ev.select_bandwidth(x, **options))
        target = 1 / 2 if options else 1 / 3
        yield Row(
            f"auto, n = 1,000,000, {name}", ours, "evidens, normal data", normal, target=target
        )


def selector_rows(rng):
    from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
    from statsmodels.nonparametric.bandwidths import bw_silverman
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    x = MIXTURE.sample(2000, rng)
    fits = []
    theirs = best_time(lambda: fits.append(KDEMultivariate(x, "c", bw="cv_ls")))
    for kernel in ("gaussian", "epanechnikov"):
        h = ev.select_bandwidth(x, "lscv", kernel=kernel)
        rivals = np.r_[h * np.geomspace(0.5, 2, 200), abs(fits[0].bw)]
        assert ev.cv_score(x, h, kernel=kernel) <= ev.cv_score(x, rivals, kernel=kernel).min()
        ours = best_time(lambda kernel=kernel: ev.select_bandwidth(x, "lscv", kernel=kernel))
        yield Row(f"lscv, {kernel}, n = 2,000", ours, "statsmodels cv_ls", theirs, target=500)

    for size in (1000, 1_000_000):
        x = MIXTURE.sample(size, rng)
        plug_in = {"KDEpy ISJ": lambda x=x: improved_sheather_jones(x[:, None])}
        rules = {
            "KDEpy": lambda x=x: silvermans_rule(x[:, None]),
            "statsmodels": lambda x=x: bw_silverman(x),
        }
        cases = [
            ("silverman", "gaussian", rules),
            ("isj", "gaussian", plug_in),
            ("sj", "gaussian", plug_in),
        ]
        if size > 1000:
            cases += [("lscv", "gaussian", plug_in), ("lscv", "epanechnikov", plug_in)]
        for method, kernel, peers in cases:

            def ours(x=x, method=method, kernel=kernel):
                return ev.select_bandwidth(x, method, kernel=kernel)

            check_near_best(ours(), size, kernel)
            yield race(f"{method}, {kernel}, n = {size:,}", ours, peers)

    x = MIXTURE.sample(500, rng)
    check_near_best(ev.select_bandwidth(x, "likelihood"), len(x), factor=1.6)
    peers = {"statsmodels cv_ml": lambda: KDEMultivariate(x, "c", bw="cv_ml")}
    yield race("likelihood, gaussian, n = 500", lambda: ev.select_bandwidth(x, "likelihood"), peers)


def rows():
    rng = np.random.default_rng(7)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield from default_density_rows(rng)
            yield from shape_rows(rng)
            yield from selector_rows(rng)
    finally:
        logging.disable(logging.NOTSET)
