"""Time to choose a bandwidth, and to draw a density with every default."""

import logging
import warnings
from functools import partial

import numpy as np

import evidens as ev

from ..harness import Row, best_time, race
from ..sweep import worst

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


def rules_of_thumb(x):
    import jax
    from arviz.stats.density_utils import _bw_silverman
    from KDEpy.bw_selection import silvermans_rule
    from KDExpress import silverman_bw1d
    from statsmodels.nonparametric.bandwidths import bw_silverman

    jax.config.update("jax_enable_x64", True)
    peers = {
        "KDEpy": lambda: silvermans_rule(x[:, None]),
        "statsmodels": lambda: bw_silverman(x),
        "ArviZ": lambda: _bw_silverman(x),
    }
    # KDExpress sorts, and takes a third of a second for a million values.
    if len(x) <= 100_000:
        on_device = jax.numpy.asarray(x)
        peers["KDExpress"] = lambda: float(silverman_bw1d(on_device))
        assert np.isclose(peers["KDExpress"](), ev.select_bandwidth(x, "silverman"), rtol=0.01)
    return peers


def plug_in_rules(x):
    """Both are the improved Sheather-Jones rule. getdist's comes only with its density."""
    from arviz.stats.density_utils import _bw_isj
    from KDEpy.bw_selection import improved_sheather_jones

    peers = {
        "KDEpy ISJ": lambda: improved_sheather_jones(x[:, None]),
        "ArviZ ISJ": lambda: _bw_isj(x),
    }
    return {name: call for name, call in peers.items() if runs(call)}


def rule_rows(rng):
    """Each selector at its worst size. The peers are timed once for all that race them."""
    samples = [MIXTURE.sample(10**power, rng) for power in range(2, 7)]

    def fastest(peers):
        return min((best_time(call, 0.05), name) for name, call in peers.items())

    def row(method, x, rival, kernel="gaussian"):
        ours = partial(ev.select_bandwidth, x, method, kernel=kernel)
        if factor := {"silverman": 0.9, "scott": 1.06}.get(method):
            spread = min(x.std(ddof=1), np.subtract(*np.quantile(x, [0.75, 0.25])) / 1.34)
            assert np.isclose(ours(), factor * spread * len(x) ** -0.2, rtol=1e-10, atol=0)
        else:
            check_near_best(ours(), len(x), kernel)
        work = f"`{method}`, {kernel}, n = {len(x):,}"
        return Row(work, best_time(ours, 0.05), rival[1], rival[0])

    formulas = [(x, fastest(rules_of_thumb(x))) for x in samples]
    for x, rival in formulas[:2]:
        yield row("silverman", x, rival)
    yield worst(row(method, *case) for method in ("silverman", "scott") for case in formulas[2:])
    plug_ins = [(x, fastest(plug_in_rules(x))) for x in samples]
    for method in ("auto", "sj", "isj"):
        yield worst(row(method, *case) for case in plug_ins)
    for kernel in ("gaussian", "epanechnikov"):
        yield row("lscv", *plug_ins[4], kernel)


def cross_validation_rows(rng):
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    for size, target in ((100, 2), (2000, 500)):
        x, fits = MIXTURE.sample(size, rng), []
        theirs = best_time(lambda x=x, fits=fits: fits.append(KDEMultivariate(x, "c", bw="cv_ls")))
        for kernel in ("gaussian", "epanechnikov"):
            ours = partial(ev.select_bandwidth, x, "lscv", kernel=kernel)
            rivals = np.r_[ours() * np.geomspace(0.5, 2, 200), abs(fits[0].bw)]
            best = ev.cv_score(x, rivals, kernel=kernel).min()
            assert ev.cv_score(x, ours(), kernel=kernel) <= best
            work = f"`lscv`, {kernel}, n = {size:,}"
            yield Row(work, best_time(ours), "statsmodels cv_ls", theirs, target=target)
    for size in (100, 1000):
        x = MIXTURE.sample(size, rng)
        ours = partial(ev.select_bandwidth, x, "likelihood")
        check_near_best(ours(), size, factor=1.6)
        peers = {"statsmodels cv_ml": partial(KDEMultivariate, x, "c", bw="cv_ml")}
        yield race(f"`likelihood`, gaussian, n = {size:,}", ours, peers)


def rows():
    rng = np.random.default_rng(7)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield from default_density_rows(rng)
            yield from rule_rows(rng)
            yield from cross_validation_rows(rng)
    finally:
        logging.disable(logging.NOTSET)
