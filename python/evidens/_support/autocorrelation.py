"""Effective sample sizes of correlated draws."""

import numpy as np

from .types import Floats

#: Longer chains are summed in this many batches, which leaves an error of about 4% in the time.
_MOST_BATCHES = 8192
#: This many lags take a tenth of the time of a transform, and serve draws that mix well.
_FEW_LAGS = 16


def autocorrelation_time(series: Floats) -> Floats:
    """Integrated autocorrelation time of each quantity in a (..., chain, draw) array.

    Autocovariances are taken about the mean of all chains, so chains that disagree count as
    correlated. A constant series gives 1. O(n).
    """
    draws = series.shape[-1]
    if draws < 4:
        return np.ones(series.shape[:-2])
    centred = series - series.mean(axis=(-2, -1), keepdims=True)
    squares = np.einsum("...ij,...ij->...", centred, centred)
    if draws > _MOST_BATCHES:
        # Summing neighbours keeps the variance of the total.
        starts = np.arange(0, draws, -(-draws // _MOST_BATCHES))
        centred = np.add.reduceat(centred, starts, axis=-1)
    time = np.divide(
        _total_variance(centred), squares, out=np.ones_like(squares), where=squares > 0
    )
    # Antithetic chains have times below 1; the floor is the one Stan uses.
    return np.maximum(time, 1 / max(np.log10(draws * series.shape[-2]), 1))


def _total_variance(centred: Floats) -> Floats:
    """The variance of the sum over chains and draws, by Geyer's initial monotone sequence."""
    covariance = _autocovariance(centred)
    pairs = covariance[..., ::2] + covariance[..., 1::2]
    total = np.maximum(np.minimum.accumulate(pairs, axis=-1), 0).sum(axis=-1)
    return 2 * total - covariance[..., 0]


def _autocovariance(centred: Floats) -> Floats:
    """Summed over chains, for an even number of lags that outlasts Geyer's sequence."""
    draws = centred.shape[-1]
    if centred.ndim == 2 and draws >= 512 and centred.size <= _MOST_BATCHES:
        padded = np.hstack([centred, np.zeros((len(centred), _FEW_LAGS - 1))]).ravel()
        covariance = np.correlate(padded, padded[: 1 - _FEW_LAGS])
        if (covariance[::2] + covariance[1::2]).min() <= 0:
            return covariance
    length = _fast_length(2 * draws)
    spectrum = np.fft.rfft(centred, length)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=-2)
    return np.fft.irfft(power, length)[..., : draws - draws % 2]


def _fast_length(minimum: int) -> int:
    """A length of at least `minimum` with no prime factor above 5."""
    return min(odd << (-(-minimum // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))
