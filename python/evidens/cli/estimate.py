"""From a file's rows to curves: exactly while they fit in memory, and through sketches after."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import evidens as ev

from .._support.checks import check_choice
from .._support.errors import warn
from .._support.large_arrays import runs
from .._support.progress import progress_bar
from ..kde.bandwidth import METHODS
from ..kde.groups.table import OK
from ..kde.options import read_options
from .columns import Chunk, Labels, first_row, folded
from .output import Curves


def estimate(chunks: Iterable[Chunk], points: int | None, settings: Any, max_rows: int) -> Curves:
    """The curve of each group, in the order of their labels."""
    if isinstance(read_options(settings, 1).bandwidth, str):
        check_choice(settings["bandwidth"], "--bandwidth, unless it is a number,", METHODS)
    held, count, stream = [], 0, _usable(chunks)
    for chunk in stream:
        held.append(chunk)
        if (count := count + len(chunk.values)) > max_rows:
            drained = (held.pop(0) for _ in range(len(held)))
            results = _sketched(itertools.chain(drained, stream), points, settings)
            warn(f"past {max_rows:,} rows, so streamed through a sketch; --max-rows sets the limit")
            break
    else:
        results = _exact(_joined(held), points, settings)
    return _successes(results)


def _usable(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows that have a value. Errors count rows as the file does."""
    read = missing = 0
    with progress_bar(None, unit=" rows") as bar:
        for values, weights, labels in chunks:
            present = ~np.isnan(values)
            if (row := first_row(np.isinf(values))) is not None:
                raise ValueError(f"the value in data row {read + row + 1} is infinite; remove it")
            if weights is not None:
                faulty = present & ~(np.isfinite(weights) & (weights >= 0))
                if (row := first_row(faulty)) is not None:
                    fault = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
                    raise ValueError(
                        f"the weight in data row {read + row + 1} is {fault}; weights must be "
                        "finite and not negative"
                    )
            read, missing = read + len(values), missing + int((~present).sum())
            bar.update(len(values))
            if present.any():
                yield Chunk(
                    values[present],
                    None if weights is None else weights[present],
                    labels and Labels(labels.codes[present], labels.texts),
                )
    if read == missing:
        raise ValueError("the column has no values" if read else "the file has no rows of data")
    if missing:
        warn(f"left out {missing:,} of {read:,} rows, which have no value")


def _joined(chunks: list[Chunk]) -> Chunk:
    """One chunk in place of them all, which are released."""
    values, weights, labels = zip(*chunks, strict=True)
    chunks.clear()
    index: dict[str, int] = {}
    codes = [
        np.array([index.setdefault(text, len(index)) for text in part.texts])[part.codes]
        for part in filter(None, labels)
    ]
    return Chunk(
        np.concatenate(values),
        None if weights[0] is None else np.concatenate(weights),
        Labels(np.concatenate(codes), list(index)) if codes else None,
    )


def _exact(rows: Chunk, points: int | None, settings: Any) -> dict[Any, Any]:
    """Each group's curve, or the reason that it has none."""
    if rows.labels is None:
        return {None: ev.density(rows.values, points, weights=rows.weights, **settings)}
    codes, texts = rows.labels
    table = ev.density_by_group(rows.values, codes, points, weights=rows.weights, **settings)
    groups = zip(table.labels, table.status, strict=True)
    return {texts[code]: table[code] if status == OK else str(status) for code, status in groups}


def _sketched(chunks: Iterable[Chunk], points: int | None, settings: Any) -> dict[Any, Any]:
    """As `_exact`, in memory that does not grow with the rows."""
    results: dict[Any, Any] = {}
    for values, weights, labels in chunks:
        for label, rows in _group_rows(labels):
            if label not in results:
                results[label] = ev.DensitySketch()
            results[label].update(values[rows], None if weights is None else weights[rows])
    for label, sketch in results.items():
        try:
            results[label] = sketch.to_kde(**settings).grid(points)
        except ValueError as error:
            if label is None:
                raise
            results[label] = str(error)
    return results


def _group_rows(labels: Labels | None) -> Iterable[tuple[str | None, Any]]:
    if labels is None:
        return [(None, slice(None))]
    order = np.argsort(labels.codes, kind="stable")
    codes = labels.codes[order]
    return [(labels.texts[codes[run.start]], order[run]) for run in runs(codes)]


def _successes(results: dict[Any, Any]) -> Curves:
    """The curves in order, with a note on the groups that have none or that look alike."""
    if None in results:
        return results
    try:
        labels = sorted(sorted(results), key=float)
    except ValueError:
        labels = sorted(results)
    failures = [f"{a!r:.40}: {results[a]}" for a in labels if isinstance(results[a], str)]
    if len(failures) == len(labels):
        raise ValueError(f"no group has a density; {failures[0]}")
    if failures:
        warn(f"left out {len(failures):,} of {len(labels):,} groups, such as {failures[0]}")
    first: dict[str, str] = {}
    for label in labels:
        if (other := first.setdefault(folded(label).rstrip("."), label)) != label:
            warn(f"{other!r:.40} and {label!r:.40} are spelled differently, so are two groups")
            break
    return {label: results[label] for label in labels if not isinstance(results[label], str)}
