"""The main job on real data: a cross-validated density, and pCN chains with their marginals.

Usage: python examples/demo.py [picture.png]
"""

import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import evidens as ev

DATA = Path(__file__).parent / "data"
COVARIATES = ("npreg", "glu", "bmi", "ped")


def diamond_prices(axes):
    prices = np.loadtxt(DATA / "diamonds.csv", delimiter=",", skiprows=1, usecols=1)
    start = time.perf_counter()
    kde = ev.KDE(prices, kernel="epanechnikov", bandwidth="lscv")
    curve = kde.grid()
    seconds = time.perf_counter() - start
    print(f"{len(prices):,} diamond prices, cross-validated Epanechnikov density ({seconds:.3f} s)")
    print(f"  bandwidth ${kde.bandwidth:.0f}, mode ${kde.mode():.0f}, median ${kde.median():.0f}")
    print(f"  probability of a price over $10,000: {kde.sf(10_000):.4f}")
    axes.fill_between(curve.points, curve.values, alpha=0.25, linewidth=0)
    axes.plot(curve.points, curve.values)
    axes.set(xlabel="price ($)", ylabel="density", xlim=(0, 19_200), ylim=(0, None), yticks=[])
    axes.set_title(f"{len(prices):,} diamonds, leave-one-out bandwidth {kde.bandwidth:.0f}")


def pima_regression(axes):
    pima = np.genfromtxt(DATA / "pima.csv", delimiter=",", names=True)
    columns = np.column_stack([pima[name] for name in COVARIATES])
    design = np.c_[np.ones(len(pima)), (columns - columns.mean(0)) / columns.std(0, ddof=1)]
    likelihood = ev.likelihoods.Logistic(design, pima["type"])
    prior = ev.GaussianPrior(np.zeros(design.shape[1]), std=10)

    start = time.perf_counter()
    chains = ev.sample_pcn(likelihood, prior, draws=5000, rng=0)
    seconds = time.perf_counter() - start
    count, draws, _ = chains.draws.shape
    print(f"\nPima logistic regression, {count} pCN chains of {draws:,} draws ({seconds:.3f} s)")
    print(f"  converged: {chains.converged}")
    for index, name in enumerate(("intercept", *COVARIATES)):
        marginal = chains.marginal(index)
        low, high = marginal.interval(0.95)
        print(f"  {name:10} mean {marginal.mean():6.3f}, 95% interval {low:6.3f} to {high:6.3f}")
        band = marginal.band()
        axes.fill_between(band.points, band.lower, band.upper, alpha=0.3, linewidth=0)
        axes.plot(band.points, band.values, label=name)
    evidence = ev.estimate_evidence(likelihood, prior, rng=0)
    print(f"  log evidence {evidence.log_evidence:.3f} +/- {evidence.error:.3f}")
    axes.set(
        xlabel="coefficient", ylim=(0, None), yticks=[], title="Pima diabetes: posterior marginals"
    )
    axes.legend(frameon=False, loc=(0.31, 0.5))


if __name__ == "__main__":
    picture = Path(sys.argv[1] if len(sys.argv) > 1 else "output/demo.png")
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    diamond_prices(left)
    pima_regression(right)
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=110)
    print(f"\nWrote {picture}")
