"""A fit as plain arrays and values, for saving and pickling."""

import math
from dataclasses import replace
from typing import Any

from .._support.checks import check_positive
from .calls import engine
from .kernels import kernel
from .options import Options, prepare
from .sample import Sample


def fit_state(sample: Sample, options: Options, fit: Any) -> dict[str, Any]:
    """The rows and the options, with the bandwidth as it was resolved."""
    weightless_rows, weightless_values = sample.weightless or (None, None)
    bounds = options.bounds and [
        [end if math.isfinite(end) else None for end in pair] for pair in options.bounds
    ]
    return {
        "values": sample.values[:, None] if sample.is_column else sample.values,
        "weights": sample.weights,
        "weightless_rows": weightless_rows,
        "weightless_values": weightless_values,
        "effective_size": float(sample.effective_size),
        "correlated": sample.correlated,
        "summarised": sample.summarised,
        "names": sample.names,
        "kernel": options.kernel.name,
        "kernel_order": options.kernel.order,
        "bandwidth": float(fit.bandwidth) if sample.dimensions == 1 else fit.options.bandwidth,
        "bandwidth_matrix": None if sample.dimensions == 1 else fit.options.bandwidth_matrix,
        "bounds": bounds,
        "boundary": options.boundary,
        "bias_correction": options.bias_correction,
        "adaptive": options.adaptive,
        "selected": fit.selection is not None,
        **(fit.selection._state() if fit.selection is not None else {}),
    }


def fit_from_state(state: dict[str, Any]) -> tuple[Sample, Options, Any]:
    """The sample, options and selection, put through the checks that new input gets."""
    plain = ("weights", "bandwidth", "bandwidth_matrix", "bounds", "boundary")
    keywords: Any = {name: state[name] for name in (*plain, "bias_correction", "adaptive")}
    sample, options = prepare(
        state["values"], True, kernel=kernel(state["kernel"], state["kernel_order"]), **keywords
    )
    rows = state["weightless_rows"]
    sample = replace(
        sample.copy(if_needed=True),
        effective_size=check_positive(state["effective_size"], "effective_size"),
        correlated=bool(state["correlated"]),
        summarised=bool(state["summarised"]),
        names=state["names"] and tuple(state["names"]),
        weightless=None if rows is None else (rows, state["weightless_values"]),
    )
    selection = engine(sample).Selection._from_state(state) if state["selected"] else None
    return sample, options, selection
