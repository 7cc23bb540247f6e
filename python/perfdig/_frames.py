"""Takes the program's output into Arrow, Polars and pandas."""

from __future__ import annotations

import mmap
import re
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from ._extras import require
from ._program import execute

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

# The columns of a report that hold numbers.
_SHARES = r"overhead\w*|children|latency\w*|ratio"
_COUNTS = r"samples|period|[pt]id|tgid|cpu|socket|time|parallelism|symbol_size|(local_)?(weight|\w+_lat|p_stage_cyc)"


def require_polars() -> None:
    require("polars", "polars", "pyarrow")


def mapped_table(arguments: Sequence[str], told: set[str]) -> pa.Table:
    """Runs a command that prints an Arrow IPC file, and maps it."""
    require("arrow", "pyarrow")
    import pyarrow as pa

    # The file has no name, so it goes with the last frame that uses it, however this process ends.
    with tempfile.TemporaryFile() as file:
        execute(arguments, into=file, told=told)
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_file(pa.py_buffer(mapping)).read_all()


def to_polars(table: pa.Table) -> pl.DataFrame:
    """Numbers stay in the mapped file."""
    import polars as pl

    return cast(pl.DataFrame, pl.from_arrow(table, rechunk=False))


def to_pandas(table: pa.Table) -> pd.DataFrame:
    import pandas as pd
    import pyarrow as pa

    def dtype(kind: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
        # By default, deep stacks would become gigabytes of Python objects, and integers with nulls would be rounded.
        if pa.types.is_nested(kind):
            return pd.ArrowDtype(kind)
        return integers.get(kind)

    integers = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame: pd.DataFrame = table.to_pandas(types_mapper=dtype)
    # Columns share one dictionary of names, of which plots and counts should show only those that occur.
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame


def from_rows(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """The rows of a JSON document."""
    import polars as pl

    return pl.DataFrame(rows, infer_schema_length=None)


def empty_report(columns: Sequence[str]) -> pl.DataFrame:
    """A frame with the types that rows would give it. Labels and tracepoints' fields are taken for text."""
    import polars as pl

    kinds: dict[str, type[pl.DataType]] = {_SHARES: pl.Float64, _COUNTS: pl.Int64, "inlined": pl.Boolean}

    def kind_of(name: str) -> type[pl.DataType]:
        return next((kind for pattern, kind in kinds.items() if re.fullmatch(pattern, name)), pl.String)

    return pl.DataFrame(schema={name: kind_of(name) for name in columns})
