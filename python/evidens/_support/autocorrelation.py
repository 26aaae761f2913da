"""Effective sample sizes of correlated draws."""

import numpy as np

from .types import Floats


def autocorrelation_time(series: Floats) -> Floats:
    """Integrated autocorrelation time of each quantity in a (..., chain, draw) array.

    Geyer's initial monotone sequence on FFT autocovariances. They are taken about the mean of all
    chains, so chains that disagree count as correlated. A constant series gives 1.
    """
    draws = series.shape[-1]
    if draws < 4:
        return np.ones(series.shape[:-2])
    centred = series - series.mean(axis=(-2, -1), keepdims=True)
    length = _fast_length(2 * draws)
    spectrum = np.fft.rfft(centred, length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariance = np.fft.irfft(power, length)[..., : draws - draws % 2]
    pairs = covariance[..., ::2] + covariance[..., 1::2]
    total = np.maximum(np.minimum.accumulate(pairs, axis=-1), 0).sum(axis=-1)
    variance = covariance[..., 0]
    time = np.divide(2 * total - variance, variance, out=np.ones_like(total), where=variance > 0)
    # Antithetic chains have times below 1; the floor is the one Stan uses.
    return np.maximum(time, 1 / max(np.log10(draws * series.shape[-2]), 1))


def _fast_length(minimum: int) -> int:
    """A length of at least `minimum` with no prime factor above 5."""
    return min(odd << (-(-minimum // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))
