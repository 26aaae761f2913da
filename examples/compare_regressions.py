"""Compare two regression models by their evidence.

Does age help to predict diabetes in Pima women, given four other measurements?
Usage: python compare_regressions.py [picture.png]
"""

import sys
from pathlib import Path

import numpy as np

import evidens as ev

pima = np.genfromtxt(Path(__file__).parent / "data" / "pima.csv", delimiter=",", names=True)


def fit_logistic(predictors, rng):
    columns = [(pima[name] - pima[name].mean()) / pima[name].std(ddof=1) for name in predictors]
    design = np.column_stack([np.ones(len(pima)), *columns])
    # The evidence depends on the prior's width: a wider one penalises each predictor more.
    prior = ev.GaussianPrior(np.zeros(design.shape[1]), std=10)
    like = ev.likelihoods.Logistic(design, pima["type"])
    return ev.estimate_evidence(like, prior, target_error=0.01, rng=rng)


fits = {
    "without age": fit_logistic(["npreg", "glu", "bmi", "ped"], rng=1),
    "with age": fit_logistic(["npreg", "glu", "bmi", "ped", "age"], rng=2),
}
for name, probability in ev.model_probabilities(fits).items():
    evidence = f"{fits[name].log_evidence:.3f} +/- {fits[name].error:.3f}"
    print(f"{name:12} log evidence {evidence}, probability {probability:.2f}")

factor = ev.bayes_factor(fits["without age"], fits["with age"])
print(f"log Bayes factor for leaving age out: {factor.log_value:.3f} +/- {factor.error:.3f}")

# The models are nested, so the larger fit alone gives a second estimate.
larger = fits["with age"]
check = ev.savage_dickey(larger.marginal(5), larger.prior.marginal(5), at=0)
print(f"by the Savage-Dickey ratio: {check.log_value:.3f} +/- {check.error:.3f}")

if len(sys.argv) > 1:
    from evidens import plot

    axes = plot.corner(larger, parameters=[1, 2, 5], labels=["pregnancies", "glucose", "age"])
    axes[0, 0].figure.savefig(sys.argv[1])
