#!/usr/bin/env python3
"""Times `perfdig.read(...).samples` against the command's export, and against perf's JSON loaded into pandas.

Needs perf, and the package with its `polars` and `pandas` extras. Exits with 1 if a target is missed.
"""

import argparse
import json
import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sized
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import polars  # noqa: F401  (A notebook has imported its libraries before it reads anything.)
import pyarrow as pa

import perfdig

MOST_OF_EXPORT = 1.2
LEAST_SPEED_UP = 20
MEGABYTE = 1 << 20


class Run(NamedTuple):
    seconds: float
    samples: int | None
    """None if the job met a limit, which makes its time a lower bound."""
    python_megabytes: int


# A job returns its table, so that freeing it is not timed.
Job = Callable[[argparse.Namespace, Path], Sized | None]


def export(settings: argparse.Namespace, folder: Path) -> Sized:
    perfdig.run("export", "-i", settings.recording, "-o", folder / "samples.arrow")
    return range(pa.ipc.open_file(pa.memory_map(str(folder / "samples.arrow"))).read_all().num_rows)


def read(settings: argparse.Namespace, folder: Path) -> Sized:
    return perfdig.read(settings.recording).samples


def perf_json(settings: argparse.Namespace, folder: Path) -> Sized | None:
    def limit_time() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (settings.seconds,) * 2)

    resource.setrlimit(resource.RLIMIT_DATA, (settings.megabytes * MEGABYTE,) * 2)
    command = [settings.perf, "data", "convert", "--force", "-i", settings.recording, "--to-json", folder / "perf.json"]
    try:
        outcome = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_time)
        if outcome.returncode == -signal.SIGKILL:
            return None
        if outcome.returncode != 0:
            sys.exit(f"perf failed: {outcome.stderr}")
        with (folder / "perf.json").open(errors="replace") as file:
            return pd.DataFrame(json.load(file)["samples"])
    except MemoryError:
        return None


def cpu_seconds() -> float:
    """Of this process and its children."""
    return sum(os.times()[:4])


def timed(job: Job, settings: argparse.Namespace) -> Run:
    # The peer has one thread, so its CPU time is the least that it could take on an idle machine.
    clock = cpu_seconds if job is perf_json else time.perf_counter
    warnings.simplefilter("ignore", perfdig.Note)
    with tempfile.TemporaryDirectory() as folder:
        start = clock()
        result = job(settings, Path(folder))
        seconds = clock() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return Run(seconds, None if result is None else len(result), peak)


def in_new_process(job: Job, settings: argparse.Namespace) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed, job, settings).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--runs", type=int, default=5, help="of perfdig's two jobs, in turn; the median counts")
    parser.add_argument("--perf", default="perf", help="the perf to run")
    parser.add_argument("--seconds", type=int, default=80, help="the CPU time that perf gets")
    parser.add_argument("--megabytes", type=int, default=12_000, help="the memory that perf and pandas each get")
    settings = parser.parse_args()

    rounds = [[in_new_process(job, settings) for job in (export, read)] for _ in range(settings.runs)]
    exported, ours = (statistics.median_low(runs) for runs in zip(*rounds, strict=True))
    peer = in_new_process(perf_json, settings)
    for name, run in [("perfdig export", exported), ("perfdig.read().samples", ours), ("perf's JSON in pandas", peer)]:
        outcome = "stopped at its limit" if run.samples is None else f"{run.samples} samples"
        print(f"{name:24}{run.seconds:7.2f} s{run.python_megabytes:7} MB in Python  {outcome}")

    overhead, speed_up = ours.seconds / exported.seconds, peer.seconds / ours.seconds
    bound = "over " if peer.samples is None else ""
    print(f"read takes {overhead:.2f} times the export; the target is at most {MOST_OF_EXPORT}")
    print(f"read is {bound}{speed_up:.1f} times as fast as perf's JSON; the target is at least {LEAST_SPEED_UP}")
    agree = ours.samples == exported.samples and peer.samples in (None, ours.samples)
    if not agree:
        print("the numbers of samples differ")
    return int(not (agree and overhead <= MOST_OF_EXPORT and speed_up >= LEAST_SPEED_UP))


if __name__ == "__main__":
    sys.exit(main())
