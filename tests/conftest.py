import contextlib
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import evidens as ev
from evidens._support.backend import core

ROOT = Path(__file__).parent.parent
OUTSIDE = ROOT.parent / "shared" / "reference"
ISAS = core.supported_isas()

# A background job inherits an ignored SIGINT, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["compiled", "reference"])
def backend(request):
    """Runs a test on both backends."""
    with ev.config(backend=request.param):
        yield request.param


@pytest.fixture(params=ISAS)
def isa(request):
    """Runs a test on every instruction set that the CPU has."""
    before = core.active_isa()
    core.use_isa(request.param)
    yield request.param
    core.use_isa(before)


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def race():
    """Makes calls while another thread runs `edit(done)`. They may only refuse with ValueError."""

    def run(edit, calls):
        done = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(edit, done)
            try:
                for call in calls:
                    with contextlib.suppress(ValueError):
                        call()
            finally:
                done.set()

    return run


@pytest.fixture(scope="session")
def outside_values():
    """What other programs and papers give; skips the test where that folder is absent."""
    if not OUTSIDE.is_dir():
        pytest.skip("the outside reference values are not here")
    return json.loads((OUTSIDE / "values.json").read_text())


@pytest.fixture(scope="session")
def read_table():
    """Reads a CSV file as a dict of columns, from the project's data or else the outside folder."""

    def read(name):
        for path in (ROOT / "examples" / "data" / name, OUTSIDE / "data" / name):
            if path.exists():
                table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
                return {column: table[column].copy() for column in table.dtype.names}
        pytest.skip(f"{name} is not here")

    return read
