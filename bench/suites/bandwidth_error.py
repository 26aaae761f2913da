"""The error of the default bandwidth on the 15 Marron-Wand densities.

Error is integrated squared error over that of the best fixed bandwidth for the same sample.
"""

import numpy as np

import evidens as ev

from ..harness import Row

#: Sample size, samples of each density, and the most error allowed in the geometric mean.
STUDIES = [(200, 100, 1.25), (2000, 50, 1.12), (20_000, 25, 1.08)]
WORST_DENSITY = 2
BANDWIDTHS = np.geomspace(0.003, 2, 160)
CELLS, PERIOD = 16_384, 24.0
FREQUENCIES = 2 * np.pi / PERIOD * np.arange(CELLS // 4)


def squared_errors(mixture, samples):
    """Each sample's integrated squared error at each of BANDWIDTHS, by Parseval's identity."""
    exponents = (
        -1j * np.outer(FREQUENCIES, mixture.means) - np.outer(FREQUENCIES, mixture.stds) ** 2 / 2
    )
    truth = np.exp(exponents) @ mixture.weights
    observed = np.array([characteristic_function(x) for x in samples])
    smoothing = np.exp(-(np.outer(FREQUENCIES, BANDWIDTHS) ** 2) / 2)
    share = np.where(FREQUENCIES > 0, 2, 1) / PERIOD
    squares = (share * abs(observed) ** 2) @ smoothing**2
    return squares - 2 * (share * (observed * truth.conj()).real) @ smoothing + mixture.roughness()


def characteristic_function(x):
    cell, offset = np.divmod(x % PERIOD * (CELLS / PERIOD), 1)
    cell = cell.astype(int)
    masses = np.bincount(cell, 1 - offset, CELLS) + np.bincount((cell + 1) % CELLS, offset, CELLS)
    blur = np.sinc(FREQUENCIES * PERIOD / CELLS / (2 * np.pi)) ** 2
    return np.fft.rfft(masses)[: len(FREQUENCIES)] / len(x) / blur


def log_error(mixture, samples):
    logs = []
    for x, errors in zip(samples, squared_errors(mixture, samples), strict=True):
        h = ev.select_bandwidth(x)
        error = np.exp(np.interp(np.log(h), np.log(BANDWIDTHS), np.log(errors)))
        if not logs:
            assert np.isclose(error, mixture.integrated_squared_error(ev.KDE(x)), rtol=0.01)
        logs.append(np.log(error / errors.min()))
    return np.mean(logs)


def rows():
    rng = np.random.default_rng(20_270_918)
    mixtures = [ev.theory.marron_wand(number) for number in range(1, 16)]
    for size, count, limit in STUDIES:
        logs = [
            log_error(each, [each.sample(size, rng) for _ in range(count)]) for each in mixtures
        ]
        worst = int(np.argmax(logs))
        for work, log, most, note in (
            ("geometric mean", np.mean(logs), limit, f"{count} samples of each density"),
            ("worst density", logs[worst], WORST_DENSITY, mixtures[worst].name),
        ):
            yield Row(
                f"error of auto, n = {size:,}, {work}",
                float(np.exp(log)),
                "best fixed bandwidth",
                1.0,
                unit="x",
                target=1 / most,
                note=f"limit {most}; {note}",
            )
