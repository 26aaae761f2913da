"""Runs each compiled area once against a known answer. An argument names the instruction set that
the CPU must have picked.
"""

import sys
from importlib.resources import files

import numpy as np

import evidens as ev
from evidens import _core

assert sys.argv[1:] in ([], [_core.active_isa()]), _core.active_isa()
assert all(files("evidens").joinpath(name).is_file() for name in ("py.typed", "_core/kde.pyi"))
rng = np.random.default_rng(0)
x = rng.normal(size=(20_000, 3))
peak = 1 / np.sqrt(2 * np.pi)

for kernel in ("gaussian", "epanechnikov"):
    for data, expected in ((x[:, 0], peak), (x[:3000, :2], peak**2)):
        assert abs(ev.density(data, kernel=kernel).values.max() / expected - 1) < 0.25
        kde = ev.KDE(data[:2000], kernel=kernel, bandwidth="lscv")
        assert abs(kde.logpdf(0 * data[:1])[0] - np.log(expected)) < 0.3
sketch = ev.DensitySketch()
sketch.update(x[:, 0])
assert abs(sketch.to_kde().pdf(0) - peak) < 0.03
assert abs(ev.density_by_group(x[:, 0], x[:, 1] > 0, [0.0]).values - peak).max() < 0.03

like, prior = ev.likelihoods.LinearGaussian([[1.0]], [3.0], 1.0), ev.GaussianPrior([3.0], std=1)
assert abs(ev.sample_pcn(like, prior, rng=0).draws.std() - 0.5**0.5) < 0.05
assert abs(ev.estimate_evidence(like, prior, rng=0).log_evidence - np.log(peak / 2**0.5)) < 0.2
graph = ev.networks.search({"a": x[:, 0], "b": x[:, 0] + x[:, 1], "c": x[:, 2]}, rng=0)
assert sum(map(len, graph.parents.values())) == 1
print(f"every area ran on {_core.active_isa()}")
