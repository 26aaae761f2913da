"""Score anomalies with a density at the end of a scikit-learn pipeline.

Diamonds whose price is odd for their weight get the lowest log density.
Usage: python anomaly_scores.py [picture.png]
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from evidens.sklearn import KernelDensity, robust_score

diamonds = np.loadtxt(Path(__file__).parent / "data" / "diamonds.csv", delimiter=",", skiprows=1)
train, new = train_test_split(diamonds, train_size=5000, test_size=2000, random_state=0)
new[:5, 1] *= 10  # five prices typed with an extra zero

pipeline = make_pipeline(FunctionTransformer(np.log), StandardScaler(), KernelDensity())
grid = {"kerneldensity__bandwidth": np.geomspace(0.02, 0.5, 6)}
model = GridSearchCV(pipeline, grid, scoring=robust_score, cv=3).fit(train).best_estimator_

# Scored without themselves, the training rows show how low an ordinary new row can score.
threshold = np.quantile(model[-1].kde_.loo_logpdf(), 0.002)
scores = model.score_samples(new)
flagged = scores < threshold

print(f"bandwidth {model[-1].bandwidth_:.3f}; flagged {flagged.sum()} of {len(new)} rows")
print(f"caught {flagged[:5].sum()} of the 5 mistyped prices")
for row in np.argsort(scores)[:8]:
    print(f"{new[row, 0]:5.2f} carat  ${new[row, 1]:7,.0f}  log density {scores[row]:7.1f}")

if len(sys.argv) > 1:
    from evidens import plot

    ax = plot.contours(model[-1].kde_, masses=[0.5, 0.9, 0.99], label="50%, 90% and 99%")
    ax.scatter(*model[:-1].transform(new[flagged]).T, color="C3", marker="x", label="flagged")
    ax.set(xlabel="log carat, standardised", ylabel="log price, standardised")
    ax.legend()
    ax.figure.savefig(sys.argv[1])
