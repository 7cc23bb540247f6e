"""Linux perf recordings as data frames, reports, flame graphs and diffs. The `perfdig` program does the work.

profile = perfdig.read("perf.data", symbols_from="symbols.perfdig")
profile.samples
profile.report(children=False)
profile.flamegraph()
perfdig.diff("before.data", "after.data")
"""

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
