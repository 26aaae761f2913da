"""The time to import, in a new interpreter, against NumPy's own."""

import os
import subprocess
import sys
from collections.abc import Iterator

from ..harness import Row


def python_output(*arguments: object) -> str:
    """What a new interpreter prints. It may cache bytecode, as installed packages have."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True)


def import_time(statement: str) -> float:
    code = (
        f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    return min(float(python_output("-c", code)) for _ in range(7))


def rows() -> Iterator[Row]:
    numpy = import_time("import numpy")
    with_numpy = import_time("import numpy, evidens")
    yield Row("`import numpy, evidens`", with_numpy, "`import numpy`", numpy, target=1 / 1.5)
    first_call = import_time("import evidens; assert evidens.density([1, 2, 4]).mass > 0.99")
    yield Row("Import and a first `density`", first_call, "`import numpy`", numpy, target=None)
