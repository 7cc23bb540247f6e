"""Linux perf recordings as data frames, reports, flame graphs and diffs. The `perfdig` program does the work.

profile = perfdig.read("perf.data", symbols_from="symbols.perfdig")
profile.samples
profile.report(children=False)
profile.flamegraph()
perfdig.diff("before.data", "after.data")
"""

import importlib
from typing import TYPE_CHECKING

from ._diff import diff, diff_flamegraph, diff_summary
from ._flamegraph import FlameGraph
from ._options import Options
from ._profile import Profile, read
from ._program import Error, Note, UsageError, program, run

__all__ = [
    "Error",
    "FlameGraph",
    "Note",
    "Options",
    "Profile",
    "UsageError",
    "diff",
    "diff_flamegraph",
    "diff_summary",
    "program",
    "read",
    "run",
]

if TYPE_CHECKING:
    from . import spark as spark
else:

    def __getattr__(name):
        # PySpark is optional, and slow to import.
        if name == "spark":
            return importlib.import_module(".spark", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
