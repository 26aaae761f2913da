"""Requests past a stated limit, made where there is no memory to start on them."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, warnings
import numpy as np, pytest, scipy.linalg, scipy.sparse, scipy.spatial, scipy.special
import evidens as ev

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
x, xyz = rng.normal(size=100), rng.normal(size=(100, 3))
kde, space = ev.KDE(x), ev.KDE(xyz)
prior, like = ev.GaussianPrior([0, 0]), ev.likelihoods.Poisson(None, [1, 2])
chains = ev.sample_pcn(like, prior, draws=10)
table = {f"x{i}": rng.normal(size=100) for i in range(2001)}
some = dict(list(table.items())[:26])
ev.density_by_group(x, x > 0), ev.networks.score(some, {}), ev.theory.marron_wand(1)

size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (64 << 20),) * 2)
for call in (
    # Grid cells
    lambda: ev.density(x, 2**26 + 1),
    lambda: kde.grid(2**26 + 1),
    lambda: kde.band(2**26 + 1),
    lambda: ev.local_regression(x, x, 2**26 + 1),
    lambda: ev.density(xyz, 1000),
    lambda: space.grid((np.arange(1000),) * 3),
    lambda: ev.density_by_group(x, np.arange(100), 2**25, bandwidth=1),
    # Dimensions
    lambda: ev.KDE(np.broadcast_to(1.0, (10**5, 4097)), bandwidth=1),
    lambda: ev.GaussianPrior(np.broadcast_to(0.0, 10**8)),
    lambda: ev.GaussianPrior(0, np.broadcast_to(1.0, (20_000, 20_000))),
    lambda: ev.GaussianPrior(np.zeros(10**5)).cov,
    lambda: ev.GaussianProcessPrior((np.arange(5000),) * 2),
    lambda: ev.likelihoods.Poisson(scipy.sparse.eye(10**5), np.ones(10**5)),
    # Stored draws
    lambda: kde.sample(2**31 + 1),
    lambda: space.sample(2**30),
    lambda: ev.theory.marron_wand(1).sample(2**31 + 1),
    lambda: prior.sample(10**10),
    lambda: ev.sample_pcn(like, prior, draws=10**9),
    lambda: ev.sample_pcn(like, prior, chains=10**8, draws=1),
    lambda: chains.extend(10**9),
    # Nodes
    lambda: ev.networks.search(some, method="exact"),
    lambda: ev.networks.edge_probabilities(some, method="exact"),
    lambda: ev.networks.search(table),
):
    with pytest.raises(ValueError, match="limit|needs 1 to"):
        call()
"""


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_requests_past_the_limits_are_refused_under_a_memory_cap():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
