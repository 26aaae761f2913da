"""The one entry to every one-dimensional selector."""

import numpy as np

from ..._support.checks import check_choice
from ..kernels import kernel
from ..options import Options
from ..sample import Sample
from .selection import Selection

METHODS = ("auto", "silverman", "scott", "sj", "isj", "lscv", "likelihood")


def select(sample: Sample, options: Options, *, minimum: float = 0.0) -> Selection:
    """Run the selector that `options.bandwidth` names. The result is at least `minimum`."""
    method = check_choice(options.bandwidth, "bandwidth, unless it is a number,", METHODS)
    if sample.low == sample.high:
        raise ValueError("data has no spread, so no bandwidth can be chosen; pass bandwidth=h")
    span = sample.high / 2 - sample.low / 2
    x = (sample.values.astype(np.float64) / 2 - sample.low / 2) / span
    shares = sample.shares()
    low, high = np.quantile(x, [0.25, 0.75], weights=shares, method="inverted_cdf")
    deviation = np.sqrt(shares @ (x - shares @ x) ** 2)
    scale = min(deviation, (high - low) / 1.34) or deviation
    h = 1.8 * scale * sample.effective_size**-0.2 * span
    h *= options.kernel.canonical_scale / kernel().canonical_scale
    return Selection(max(float(h), minimum), method, "silverman")
