"""Choosing and showing the backend and the thread count."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version

from .. import __version__
from .backend import BACKENDS, backend_name, core, thread_count
from .checks import check_choice, check_count

MAX_THREADS = 1024


@contextmanager
def config(*, threads: int | None = None, backend: str | None = None) -> Iterator[None]:
    """Set the thread count or the backend for calls made inside a ``with`` block.

    The settings apply to the current Python thread only. ``None`` leaves one as it is.

    Args:
        threads: Most threads that a call may use.
        backend: ``"compiled"``, or ``"reference"`` for the slow NumPy definitions.
    """
    with ExitStack() as restore:
        if backend is not None:
            check_choice(backend, "backend", BACKENDS)
            if backend == "compiled" and core is None:
                raise ValueError("backend='compiled' needs the extension, which did not import")
            restore.callback(backend_name.reset, backend_name.set(backend))
        if threads is not None:
            threads = check_count(threads, "threads", maximum=MAX_THREADS)
            if core is not None:
                restore.callback(core.set_threads, core.set_threads(threads))
        yield


def show_config() -> None:
    """Print the versions, backend, instruction set and thread count in use."""
    rows = {name: version(name) for name in ("numpy", "scipy")}
    rows |= {"python": platform.python_version(), "backend": backend_name.get()}
    if core is not None:
        rows["instruction set"] = f"{core.active_isa()} (of {', '.join(core.supported_isas())})"
        rows["OpenMP"] = "yes" if core.has_openmp() else "no"
    rows["threads"] = str(thread_count())
    for name, value in {"evidens": __version__, **rows}.items():
        print(f"{name:16} {value}")
