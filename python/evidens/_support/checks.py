"""Checks of single arguments. Each names the argument, the cause and the way out."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """One of a few names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def check_flag(value: Any, name: str) -> bool:
    """True or False, and nothing that merely converts to them."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_count(value: Any, name: str, *, minimum: int = 1, maximum: int | None = None) -> int:
    """An integer within limits."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}; got {value}")
    if maximum is not None and value > maximum:
        raise ValueError(f"{name} is {value:,}, past the limit of {maximum:,}; ask for fewer")
    return int(value)


def check_index(value: Any, name: str, count: int) -> int:
    """The position of one of `count` parameters, which may be given from the end."""
    if check_count(value, name, minimum=-count) >= count:
        raise ValueError(f"{name} must be below {count}, the number of parameters; got {value}")
    return int(value) % count


def check_number(value: Any, name: str) -> float:
    """A finite real number."""
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number; got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite; got {value}")
    return float(value)


def check_positive(value: Any, name: str) -> float:
    """A finite number above zero."""
    number = check_number(value, name)
    if number <= 0:
        raise ValueError(f"{name} must be positive; got {value}")
    return number


def check_level(value: Any, name: str = "level") -> float:
    """A probability strictly between 0 and 1."""
    number = check_number(value, name)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.95; got {value}")
    return number
