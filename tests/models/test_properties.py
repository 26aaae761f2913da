"""Both backends on small tables of integers, ties and constants, where rounding does not hide."""

import numpy as np
import pytest

import evidens as ev
from evidens import models, networks

SEEDS = range(12)


def awkward_table(rng):
    rows, size = rng.choice([1, 2, 3, 5, 9, 40, 300]), rng.integers(2, 6)
    table = rng.integers(rng.choice([2, 3, 9]), size=(rows, size))
    for column in table.T[1:]:
        column[:] = [column, column, 0, 7, table[:, 0], table[:, 0] + column][rng.integers(6)]
    return table[rng.integers(rows, size=rows)] if rng.random() < 0.3 else table


def model_answers(table, rng):
    x, design = table[:, -1], table[:, :-1] + rng.choice([0, 1000])
    size, cov = design.shape[1], 2.0 ** rng.choice([-60, 0, 12], design.shape[1])
    regression = models.LinearRegression(rng.integers(-2, 3, size), cov, 2, 1)
    for model, data in (
        (models.BetaBinomial(0.5, 3), (x, rng.choice([x.max(), 600]), True)),
        (models.BetaBinomial(2, 2), (x, x + table[:, 0])),
        (models.NormalMean(1, 2, 0.25), (x + rng.choice([0, 0.5, 2**30]),)),
        (models.UniformPareto(2, 1), (x,)),
        (regression, (design, x)),
        (models.LinearInverse(design, 0.5, ev.GaussianPrior(np.ones(size), np.diag(cov))), (x,)),
    ):
        assert model.prequential(*data).sum() == pytest.approx(model.log_evidence(*data), 1e-8)
        yield model.log_evidence(*data)
    yield from regression.predictive(design, x, design[:2] + 1).interval(0.5)[0]
    yield from model.predictive(x).interval(0.5)[0]


def network_answers(table, rng):
    columns = dict(enumerate(table.T))
    for score in ("bdeu", "bge", "nig"):
        options = {"score": score, "graph_prior": [None, "fair", 0.25][rng.integers(3)]}
        best = networks.search(columns, **options)
        greedy = networks.search(columns, method="greedy", rng=0, **options)
        assert networks.score(columns, best.parents, **options) > greedy.log_score - 1e-6
        yield best.log_score
        yield from networks.edge_probabilities(columns, **options).matrix.flat


@pytest.mark.parametrize("answers", [model_answers, network_answers])
def test_compiled_equals_reference(answers, isa):
    for seed in SEEDS:
        found = {}
        for backend in ("compiled", "reference"):
            rng = np.random.default_rng([seed, len(isa)])
            with ev.config(backend=backend):
                found[backend] = list(answers(awkward_table(rng), rng))
        np.testing.assert_allclose(*found.values(), rtol=1e-7, atol=1e-7, err_msg=f"seed {seed}")
