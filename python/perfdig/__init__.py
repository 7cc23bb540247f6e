"""Linux perf recordings as data frames, reports, flame graphs and diffs. The `perfdig` program does the work."""

from ._options import Options
from ._program import Error, Note, UsageError, program, run

__all__ = ["Error", "Note", "Options", "UsageError", "program", "run"]
