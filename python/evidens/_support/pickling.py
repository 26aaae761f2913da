"""Pickling results that hold a user's objects."""

import pickle
from typing import Any


def if_picklable(value: Any) -> Any:
    """The value or None: lambdas, C pointers and generated classes must not cost the result."""
    try:
        pickle.dumps(value)
    except Exception:
        return None
    return value
