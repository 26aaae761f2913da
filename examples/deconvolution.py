"""Recover a signal, with its uncertainty, from blurred and noisy measurements.

The noise has heavy tails, so the posterior has no closed form and is sampled.
Usage: python deconvolution.py [picture.png]
"""

import sys

import numpy as np

import evidens as ev

rng = np.random.default_rng(1)
grid, sensors = np.linspace(0, 1, 128), np.linspace(0.05, 0.95, 48)
signal = np.exp(-(((grid - 0.3) / 0.08) ** 2)) - 0.7 * np.exp(-(((grid - 0.68) / 0.12) ** 2))
blur = np.exp(-0.5 * ((sensors[:, None] - grid) / 0.05) ** 2)
blur /= blur.sum(axis=1, keepdims=True)
observed = blur @ signal + 0.02 * rng.standard_t(4, size=len(sensors))

prior = ev.GaussianProcessPrior(grid, covariance="matern52", length_scale=0.15, variance=0.3)
like = ev.likelihoods.StudentT(blur, observed, df=4, scale=0.02)
chains = ev.sample_pcn(like, prior, rng=rng)

lower, median, upper = np.quantile(chains.draws, [0.025, 0.5, 0.975], axis=(0, 1))
print(chains)
covered = np.mean((lower < signal) & (signal < upper))
print(f"the 95% band holds the signal at {covered:.0%} of points")

# Any function of the draws has a posterior too.
heights = chains.draws.max(axis=2).ravel()
low, high = ev.KDE(heights, effective_size="autocorrelation").interval(0.95)
print(f"peak height: {low:.2f} to {high:.2f} (truly {signal.max():.2f})")

if len(sys.argv) > 1:
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    ax.fill_between(grid, lower, upper, alpha=0.25, label="95% band")
    ax.plot(grid, median, label="posterior median")
    ax.plot(grid, signal, "k--", label="signal")
    ax.plot(sensors, observed, "C1.", label="measurements")
    ax.legend()
    figure.savefig(sys.argv[1])
