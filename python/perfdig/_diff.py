"""Compares runs."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from . import _frames
from ._flamegraph import FlameGraph
from ._options import absolute, flags, settle
from ._profile import Profile
from ._program import StrPath, UsageError, execute

if TYPE_CHECKING:
    import polars as pl

Run = StrPath | Profile
Runs = Run | Iterable[Run]

_KEYS = ["comm", "dso", "symbol", "srcline"]


def diff(before: Runs, after: Runs, **options: object) -> pl.DataFrame:
    """A row for each function, with those that changed beyond noise first.

    Each side is a path or a `Profile`, or several of them for repeated runs. The options are the long flags of
    `perfdig diff`, as in `sort="dso"` or `per=(1000, 1200)`.
    """
    _frames.require_polars()
    import polars as pl

    summary = diff_summary(before, after, **options)
    # Files of `perf stat record` have counts in the place of functions.
    if "groups" not in summary and "total" not in summary:
        return _frames.from_rows(summary["rows"])
    # Sorting by a host or a label gives a document for each of its values.
    groups = summary.get("groups", [{**summary, "labels": {}}])
    frame = pl.concat(map(_frame, groups))
    # Keys that the rows are not grouped by are null.
    return frame.drop(key for key in _KEYS if frame[key].null_count() == frame.height > 0)


def diff_summary(before: Runs, after: Runs, **options: object) -> dict[str, Any]:
    """The JSON document of `perfdig diff`, with its `headline`, `total`, `shared` change and `rows`."""
    summary: dict[str, Any] = json.loads(execute([*_command(before, after, options), "--format=json"]))
    return summary


def diff_flamegraph(before: Runs, after: Runs, *, height: int | None = None, **options: object) -> FlameGraph:
    """A flame graph of both sides, in which the changes beyond noise are coloured."""
    with tempfile.TemporaryDirectory(prefix="perfdig-") as folder:
        path = Path(folder, "diff.svg")
        execute([*_command(before, after, options), f"--flamegraph={path}"])
        return FlameGraph(path.read_bytes().decode(), height)


def _frame(group: dict[str, Any]) -> pl.DataFrame:
    """Column by column, which is several times faster than row by row."""
    import polars as pl

    rows = group["rows"]
    children = [row["children"] for row in rows]
    estimated = [part and group["children_estimated"] for part in children]
    return pl.DataFrame(
        [
            *(pl.Series(key, [value] * len(rows), pl.String) for key, value in group["labels"].items()),
            *(pl.Series(key, [row.get(key) for row in rows], pl.String) for key in _KEYS),
            *_figures(rows, ""),
            *_figures(children, "children_"),
            pl.Series("children_estimated", estimated, pl.Boolean),
            *(pl.Series(fact, [group[fact]] * len(rows), pl.String) for fact in ["event", "unit"]),
        ]
    )


def _figures(parts: list[dict[str, Any] | None], prefix: str) -> Iterator[pl.Series]:
    import polars as pl

    def field(name: str) -> list[Any]:
        return [part and part[name] for part in parts]

    yield pl.Series(f"{prefix}verdict", field("verdict"), pl.String)
    for name in ["before", "after"]:
        yield pl.Series(prefix + name, field(name), pl.Float64)
    for kind in ["", "own_"]:
        yield pl.Series(f"{prefix}{kind}change", field(f"{kind}change"), pl.Float64)
        intervals = field(f"{kind}interval")
        for end, name in enumerate(["low", "high"]):
            yield pl.Series(f"{prefix}{kind}{name}", [ends and ends[end] for ends in intervals], pl.Float64)


def _command(before: Runs, after: Runs, options: dict[str, object]) -> list[str]:
    if "compute" in options:
        raise UsageError('perf\'s table is not a frame; perfdig.run("diff", "-c", ...) gives its text', 2)
    sides = {"--before": _listed(before), "--after": _listed(after)}
    words = ["diff", *flags("diff", _shared_options([run for runs in sides.values() for run in runs], options))]
    for flag, runs in sides.items():
        words += [flag, *map(_path, runs)]
    return words


def _path(run: Run) -> str:
    """`--where` holds for all inputs, so a profile's own conditions go into its path."""
    if not isinstance(run, Profile):
        return absolute(run)
    conditions = run._options.get("where")
    return os.path.join(run._source(), *conditions) if _fits_a_path(conditions) else run._source()


def _fits_a_path(conditions: object) -> TypeGuard[list[str]]:
    return isinstance(conditions, list) and not any("/" in condition for condition in conditions)


def _flag_options(run: Run) -> dict[str, object]:
    """The options of a run that its path does not carry."""
    options = run._options if isinstance(run, Profile) else {}
    return {name: value for name, value in options.items() if name != "where" or not _fits_a_path(value)}


def _listed(runs: Runs) -> list[Run]:
    return [runs] if isinstance(runs, str | bytes | os.PathLike | Profile) else list(runs)


def _shared_options(runs: list[Run], given: dict[str, object]) -> dict[str, object]:
    """The program has one set of options for all inputs. Places of symbols add up, and the rest must agree."""
    of_runs = [_flag_options(run) for run in runs]
    shared: dict[str, object] = {name: value for options in of_runs for name, value in options.items()}
    if "where" in shared and ("where" in given or any(own.get("where") != shared["where"] for own in of_runs)):
        raise UsageError("a `where` with a slash must be the only one, and the same for all runs", 2)
    for name in shared.keys() - given.keys() - {"symbols_from", "jobs"}:
        if any(options.get(name) != shared[name] for options in of_runs):
            raise UsageError(f"the runs differ in `{name}`; read all with one value, or give diff one for all", 2)
    places = [settle(given).get("symbols_from"), *(options.get("symbols_from") for options in of_runs)]
    symbols_from = dict.fromkeys(place for listed in places if isinstance(listed, list) for place in listed)
    return {**shared, **given, "symbols_from": list(symbols_from)}
