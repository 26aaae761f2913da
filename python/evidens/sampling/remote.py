"""Spreading a model's work over an executor.

Every task is a pure function of its arguments, so the draws are those of one machine, and a
scheduler may run a task again when its worker dies.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._support.backend import backend_name
from .._support.configuration import config
from .._support.large_arrays import slices
from .._support.types import Floats
from .mixture import Mixture
from .model import Model
from .walkers import Move, Trace, Walkers


class RemoteModel:
    """Runs a `Model`'s two operations as up to `tasks` tasks on Dask or `concurrent.futures`."""

    def __init__(self, model: Model, executor: Any, tasks: int) -> None:
        if not callable(getattr(executor, "submit", None)):
            raise TypeError(
                "executor must be a distributed.Client or a concurrent.futures executor; "
                f"got {executor!r:.80}"
            )
        self._executor, self._tasks = executor, tasks
        self._is_dask = hasattr(executor, "scheduler_info")
        self._options = {"pure": False} if self._is_dask else {}
        self._model = self._share(model)
        self._mixture: tuple[Mixture | None, Any] = (None, None)

    def _share(self, value: Any) -> Any:
        """On Dask, a task's result is sent to each worker once, and outlives any one of them."""
        return self._executor.submit(_same, value, pure=False) if self._is_dask else value

    def _map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        futures, backend = [], backend_name.get()
        try:
            for own in arguments:
                futures.append(
                    self._executor.submit(function, backend, self._model, *own, **self._options)
                )
            return [future.result() for future in futures]
        except BaseException:
            for future in futures:
                future.cancel()
            raise

    def log_likelihood(self, white: Floats) -> Floats:
        """As `Model.log_likelihood`. Pieces are whole batches of a vectorised callable."""
        size = self._tasks * -(-len(white) // self._tasks**2)
        pieces = [(white[rows],) for rows in slices(len(white), size)]
        return np.concatenate(self._map(_evaluate, pieces))

    def advance(
        self, mixture: Mixture, move: Move, walkers: Walkers, steps: int, trace: Trace | None
    ) -> Walkers:
        """As `Model.advance`."""
        if self._mixture[0] is not mixture:
            self._mixture = (mixture, self._share(mixture))
        layout = trace and (trace.draws.shape[1:], *trace[2:])
        pieces = zip(*(np.array_split(array, self._tasks) for array in walkers[:4]), strict=True)
        results = self._map(
            _advance,
            (
                (self._mixture[1], tuple(move), *piece, walkers.step, steps, layout)
                for piece in pieces
            ),
        )
        frames, values, accepted, *stored = map(np.concatenate, zip(*results, strict=True))
        if trace:
            trace.draws[:], trace.log_likelihood[:] = stored
        return Walkers(frames, values, accepted, walkers.keys, walkers.step + steps)


def _same(value: Any) -> Any:
    return value


def _evaluate(backend: str, model: Model, white: Floats) -> Floats:
    with config(threads=1, backend=backend):
        return model.log_likelihood(white)


def _advance(backend: str, model: Model, mixture: Mixture, move: Any, *rest: Any) -> list[Any]:
    *state, steps, layout = rest
    walkers, trace = Walkers(*state), None
    if layout:
        shape = (len(walkers.keys), *layout[0])
        trace = Trace(np.empty(shape), np.empty(shape[:2]), *layout[1:])
    with config(threads=1, backend=backend):
        moved = model.advance(mixture, Move(*move), walkers, steps, trace)
    return [*moved[:3], *(trace[:2] if trace else ())]
