"""A recording, and all that can be asked of it."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from . import _frames
from ._extras import require
from ._flamegraph import FlameGraph
from ._options import Options, absolute, flags, settle
from ._program import Error, StrPath, UsageError, execute

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Unpack

Format = Literal["pprof", "parquet", "arrow", "dataset", "chrome", "firefox", "speedscope", "folded"]


def read(path: StrPath = "perf.data", **options: Unpack[Options]) -> Profile:
    """Opens a recording, bundle, dataset or file of folded stacks. Each table is loaded when it is first used.

    The options are the program's filters and places of symbols, such as `symbols_from="symbols.perfdig"`,
    `comms=["server", "worker"]` or `time=(12.5, 13)`. They hold for all that is asked of the profile.
    """
    return Profile(path, **options)


class _Table:
    """An attribute that is the table of its own name."""

    def __set_name__(self, owner: type[Profile], name: str) -> None:
        self._name = name

    @overload
    def __get__(self, profile: None, owner: type[Profile]) -> _Table: ...
    @overload
    def __get__(self, profile: Profile, owner: type[Profile]) -> pl.DataFrame: ...
    def __get__(self, profile: Profile | None, owner: type[Profile]) -> _Table | pl.DataFrame:
        return self if profile is None else profile.table(self._name)


class Profile:
    """What `perfdig.read` returns. Its tables are Polars frames.

    Methods take the long flags of their command as keywords. A filter given to one replaces the profile's own.
    """

    samples = _Table()
    stacks = _Table()
    frames = _Table()
    inlines = _Table()
    functions = _Table()
    mappings = _Table()
    binaries = _Table()
    threads = _Table()
    events = _Table()
    recordings = _Table()
    tasks = _Table()
    switches = _Table()
    branches = _Table()
    counters = _Table()
    self_costs = _Table()
    children_costs = _Table()

    def __init__(self, path: StrPath = "perf.data", **options: Unpack[Options]) -> None:
        self.path = Path(absolute(path))
        self._options = settle(options)
        self._version = _file_version(self.path)
        self._told: set[str] = set()
        self._arrow: dict[str, pa.Table] = {}
        self._polars: dict[str, pl.DataFrame] = {}
        # Only headers are read for this, and a wrong path or option fails here and not at first use.
        schema = json.loads(execute([*self._command("query"), "--schema", "--format=json"], told=self._told))
        self.tables: list[str] = list(dict.fromkeys(column["table"] for column in schema["rows"]))
        """The names of the tables, with one for each recorded tracepoint."""

    def __repr__(self) -> str:
        return f"<perfdig.Profile {' '.join([str(self.path), *flags('query', self._options)])}>"

    def _source(self) -> str:
        # Results are made at different times, and recording again under the same name is a habit.
        if _file_version(self.path) != self._version:
            raise Error(f"{self.path} has changed since perfdig.read opened it; read it again")
        return str(self.path)

    def _command(self, name: str, /, **options: object) -> list[str]:
        return [name, f"--input={self._source()}", *flags(name, {**self._options, **options})]

    def table(self, name: str) -> pl.DataFrame:
        """One of `tables`, as a Polars frame."""
        _frames.require_polars()
        if name not in self._polars:
            self._polars[name] = _frames.to_polars(self.to_arrow(name))
        # Shares the columns, but keeps changes to the frame from reaching later callers.
        return self._polars[name].clone()

    def to_arrow(self, table: str = "samples") -> pa.Table:
        """One of `tables`, as a pyarrow table whose memory is a mapped file."""
        if table not in self.tables:
            raise UsageError(f"there is no table {table!r}; the tables are {', '.join(self.tables)}", 2)
        if table not in self._arrow:
            self._arrow[table] = _frames.mapped_table(self._command_for(table), self._told)
        return self._arrow[table]

    def _command_for(self, table: str) -> list[str]:
        # The export is faster, but only a query tells apart the recordings of a dataset or folder.
        if table == "samples" and self.path.is_file():
            return [*self._command("export"), "--to=arrow", "--output=-"]
        return [*self._command("query"), "--format=arrow", f'SELECT * FROM "{table}"']

    def to_pandas(self, table: str = "samples") -> pd.DataFrame:
        """One of `tables`, as a pandas frame. Integers may be missing, and lists stay in Arrow's memory."""
        require("pandas", "pandas", "pyarrow")
        return _frames.to_pandas(self.to_arrow(table))

    def query(self, sql: str, **options: Unpack[Options]) -> pl.DataFrame:
        """The answer to one SQL statement over the tables."""
        _frames.require_polars()
        command = [*self._command("query", **options), "--format=arrow", "--", sql]
        return _frames.to_polars(_frames.mapped_table(command, self._told))

    def report(
        self, sort: str | Iterable[str] | None = None, *, children: bool | None = None, **options: object
    ) -> pl.DataFrame:
        """The rows of `perfdig report`, with no call graphs: `overhead` is Self, and `children` includes callees."""
        _frames.require_polars()
        command = self._command("report", **{"call_graph": "none", **options}, sort=sort, children=children)
        rows = json.loads(execute([*command, "--format=json"], told=self._told))["rows"]
        if rows:
            return _frames.from_rows(rows)
        # With no rows, only CSV names the columns.
        heading = execute([*command, "--format=csv"], told=self._told).decode()
        return _frames.empty_report(heading.strip().split(","))

    def flamegraph(self, *, height: int | None = None, **options: object) -> FlameGraph:
        """The graph of `perfdig flamegraph`, as in `flamegraph(reverse=True, title="Callers")`."""
        svg = execute([*self._command("flamegraph", **options), "--output=-"], told=self._told)
        return FlameGraph(svg.decode(), height)

    def export(self, path: StrPath, to: Format | None = None, **options: object) -> Path:
        """Writes the samples as `perfdig export` does, and returns the path. The name may tell the format."""
        output = absolute(path)
        execute([*self._command("export", to=to, **options), f"--output={output}"], told=self._told)
        return Path(output)


def _file_version(path: Path) -> tuple[int, int] | None:
    """What changes when a file is written again. A dataset or a folder of recordings has none."""
    try:
        # `perf record --threads` writes one recording as a folder.
        found = os.stat(path / "data" if (path / "data.0").is_file() else path)
    except OSError:
        return None
    if stat.S_ISFIFO(found.st_mode):
        raise UsageError(f"{path} is a pipe, and a profile is read more than once; save it to a file first", 2)
    return (found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None
