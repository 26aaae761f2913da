"""The time to import, in a new interpreter, against NumPy's own."""

import subprocess
import sys
from collections.abc import Iterator

from ..harness import Row


def import_time(statement: str) -> float:
    code = (
        f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))


def rows() -> Iterator[Row]:
    numpy = import_time("import numpy")
    with_numpy = import_time("import numpy, evidens")
    yield Row("`import numpy, evidens`", with_numpy, "`import numpy`", numpy, target=1 / 1.5)
    first_call = import_time("import evidens; assert evidens.density([1, 2, 4]).mass > 0.99")
    yield Row("Import and a first `density`", first_call, "`import numpy`", numpy, target=None)
