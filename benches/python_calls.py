#!/usr/bin/env python3
"""Times each call of the Python package beside the command that does the same job, on folders of the race."""

import argparse
import functools
import subprocess
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import polars  # noqa: F401  (A notebook has imported its libraries before it reads anything.)

import perfdig

SQL = "SELECT comm, SUM(period) FROM samples GROUP BY comm"

Job = tuple[str, Callable[[], object], list[str | Path]]


def jobs(folder: Path, output: Path) -> list[Job]:
    """The name, the call and the command of each. Every call opens the recording anew."""
    first, second = folder / "perf.data", folder / "second.data"
    second = second if second.exists() else first
    read = functools.partial(perfdig.read, first)
    return [
        ("samples", lambda: read().samples, ["export", "-i", first, "--to=arrow", "-o", output]),
        ("report", lambda: read().report(), ["report", "-i", first, "--stdio", "-g", "none"]),
        ("query", lambda: read().query(SQL), ["query", "-i", first, SQL]),
        ("flamegraph", lambda: read().flamegraph(), ["flamegraph", "-i", first, "-o", "-"]),
        ("export", lambda: read().export(output, "pprof"), ["export", "-i", first, "--to=pprof", "-o", output]),
        ("diff", lambda: perfdig.diff(first, second), ["diff", first, second]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each has a perf.data, and perhaps a second.data")
    parser.add_argument("--perfdig", default="perfdig", help="the program, which should be the package's own")
    parser.add_argument("--runs", type=int, default=3, help="the best counts")
    settings = parser.parse_args()
    warnings.simplefilter("ignore", perfdig.Note)

    print("| Workload | Job | Python | Command | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    quiet = subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as scratch:
        for folder in settings.folders:
            for name, call, words in jobs(folder, Path(scratch, "output")):
                command = [settings.perfdig, *words]
                run = functools.partial(subprocess.run, command, stdout=quiet, stderr=quiet, check=True)
                ours, plain = (min(timeit.repeat(job, number=1, repeat=settings.runs)) for job in (call, run))
                print(f"| {folder.name} | {name} | {ours:.3f} s | {plain:.3f} s | {ours / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
