"""Combine two experiments that measure one quantity, without sampling them together.

Each has a nuisance parameter of its own: one an uncertain gain, the other an uncertain offset.
Usage: python combine_experiments.py [picture.png]
"""

import sys

import numpy as np
from scipy import stats

import evidens as ev

rng = np.random.default_rng(4)
strength = 2.0
scaled = rng.normal(1.08 * strength, 0.5, size=20)
shifted = rng.normal(strength - 0.1, 0.8, size=30)


def with_gain(points):
    means = points[:, 0] * points[:, 1]
    return stats.norm.logpdf(scaled, means[:, None], 0.5).sum(axis=1)


def with_offset(points):
    means = points[:, 0] + points[:, 1]
    return stats.norm.logpdf(shifted, means[:, None], 0.8).sum(axis=1)


# The shared parameter comes first, and has the same prior in both.
shared = stats.gamma(2, scale=1.5)
fits = [
    ev.estimate_evidence(with_gain, [shared, stats.lognorm(0.1)], vectorized=True, rng=rng),
    ev.estimate_evidence(with_offset, [shared, stats.norm(0, 0.2)], vectorized=True, rng=rng),
]
joint = ev.combine_experiments(fits, parameter=0)

posteriors = {"gain": fits[0].marginal(0), "offset": fits[1].marginal(0), "both": joint.posterior}
for name, posterior in posteriors.items():
    print(f"{name:7} strength {posterior.mean():.2f} +/- {posterior.std():.2f}")
print(f"joint log evidence {joint.log_evidence:.2f} +/- {joint.error:.2f}")
print(f"log ratio {joint.log_ratio:.2f} (above 0, the data favour one shared value)")

if len(sys.argv) > 1:
    from matplotlib import pyplot

    from evidens import plot

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    left.set(xlabel="strength", title="The experiment with a gain")
    right.set(xlabel="strength", title="Each experiment, and both")
    plot.posterior(fits[0], left)
    plot.groups(posteriors, right)
    figure.savefig(sys.argv[1])
