"""Draw a marginal posterior, with its Monte Carlo band, from another sampler's draws.

A plain Metropolis sampler stands in for Stan, PyMC or emcee. If yours gives ArviZ data, pass
``idata.posterior["tau"]`` to ``ev.KDE`` as it is.
Usage: python outside_mcmc.py [picture.png]
"""

import sys

import numpy as np

import evidens as ev

# Eight studies estimate an effect, which varies among them with standard deviation tau.
effects = np.array([28, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def log_posterior(points):
    mean, tau = points.T
    variances = errors**2 + tau[:, None] ** 2
    misfit = ((effects - mean[:, None]) ** 2 / variances + np.log(variances)).sum(axis=1)
    return np.where(tau >= 0, -(misfit + (mean / 20) ** 2 + (tau / 10) ** 2) / 2, -np.inf)


def metropolis(chains, steps, rng):
    draws, points = np.empty((chains, steps, 2)), rng.uniform(0, 10, (chains, 2))
    for step in range(steps):
        proposed = points + rng.normal(0, 2, points.shape)
        accept = -rng.exponential(size=chains) < log_posterior(proposed) - log_posterior(points)
        draws[:, step] = points = np.where(accept[:, None], proposed, points)
    return draws


draws = metropolis(chains=4, steps=5500, rng=np.random.default_rng(0))[:, 500:]

# Rows run chain after chain, so that their autocorrelation can be measured. Without the bound,
# half of the density at zero would leak below it.
tau = ev.KDE(draws[..., 1].ravel(), bounds=(0, None), effective_size="autocorrelation")
band = tau.band([0.0, 5.0, 10.0])

print(tau)
print(f"95% upper limit on tau: {tau.ppf(0.95):.1f}")
for point, lower, upper in zip(band.points, band.lower, band.upper, strict=True):
    print(f"density at {point:4.1f}: {lower:.3f} to {upper:.3f}")

if len(sys.argv) > 1:
    ax = tau.plot()
    ax.set_xlabel("tau")
    ax.figure.savefig(sys.argv[1])
