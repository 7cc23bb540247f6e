"""The work of one task: its files become a local dataset, and that becomes rows for Spark to write."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from pyspark import Broadcast, TaskContext

from .._program import Error, program
from ._inputs import Share
from ._symbols import Places

# Spark has no writer of plain bytes. Its text writer copies them and adds a line ending of our choice, and this is
# what every Parquet file ends with. So files arrive as perfdig wrote them, through Spark's commit protocol.
ENDING = "PAR1"
REPORT = "report"
DAMAGED = "_damaged"
# A shell's status for a program that panicked.
_PANIC = 101


class Converted(TypedDict):
    source: str
    recording: str
    is_damaged: bool
    # The size of each table's file.
    tables: dict[str, int]


@dataclass
class Report:
    """What became of a task's recordings. It is committed with their files, so the two always agree."""

    converted: list[Converted] = field(default_factory=list)
    already: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Job:
    """What all tasks know."""

    shares: Broadcast[list[Share]]
    # The ids of the recordings that the dataset has in full.
    known: Broadcast[set[str]]
    flags: list[str]
    places: Places

    def run(self, number: int, files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[int, str, bytes]]:
        """Takes the files of the share with this number, and gives rows of (task, file, content)."""
        with tempfile.TemporaryDirectory(dir=os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None) as scratch:
            task = _Task(self, Path(scratch))
            task.receive(files)
            task.convert(task.unknown([recording.uri for recording in self.shares.value[number].recordings]))
            for converted in task.report.converted:
                for table in converted["tables"]:
                    content = task.file(table, converted["recording"]).read_bytes()
                    yield number, f"{converted['recording']}.{table}", content.removesuffix(ENDING.encode())
            yield number, REPORT, json.dumps(vars(task.report)).encode()


class _Task:
    def __init__(self, job: Job, scratch: Path) -> None:
        self.report = Report()
        self._job = job
        # Each file lies here under its URI, taken as a relative path. So that is what perfdig stores as its source.
        self._inputs = scratch / "inputs"
        self._dataset = scratch / "dataset"

    def file(self, table: str, recording: str) -> Path:
        return self._dataset / table / f"part={recording}" / "data.parquet"

    def receive(self, files: Iterable[tuple[str, bytes]]) -> None:
        for uri, content in files:
            path = self._inputs / uri
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def unknown(self, sources: list[str]) -> list[str]:
        """Those that the dataset lacks. An id takes only the start of a file."""
        if not self._job.known.value:
            return sources
        rows = self._export(sources, "--dry-run")
        self.report.already += [row["source"] for row in rows if row["recording"] in self._job.known.value]
        return [row["source"] for row in rows if row["recording"] not in self._job.known.value]

    def convert(self, sources: list[str]) -> None:
        taken = set()
        for row in self._export(sources):
            source, recording = row["source"], row["recording"]
            files = {path.parts[-3]: path for path in self._dataset.glob(f"*/part={recording}/data.parquet")}
            if recording in taken or not files:
                self.report.already.append(source)
                continue
            taken.add(recording)
            is_damaged = self.file(DAMAGED, recording).parent.exists()
            tables = {table: path.stat().st_size for table, path in files.items()}
            self.report.converted.append(
                Converted(source=source, recording=recording, is_damaged=is_damaged, tables=tables)
            )

    def _export(self, sources: list[str], *flags: str) -> list[dict[str, str]]:
        """The program's listing, less the recordings that failed."""
        if not sources:
            return []
        context = TaskContext.get()
        command = [str(program()), "export", "--append", "--format=json", f"--output={self._dataset}", *flags]
        command += [f"--jobs={context.cpus() if context else 1}", *self._job.flags, *self._job.places.flags()]
        ended = subprocess.run([*command, "--", *sources], cwd=self._inputs, capture_output=True, check=False)
        said = ended.stderr.decode(errors="replace").splitlines()
        if ended.returncode < 0 or ended.returncode == _PANIC:
            # One recording that takes all memory must not cost the others.
            if len(sources) > 1:
                return [row for source in sources for row in self._export([source], *flags)]
            self.report.failed[sources[0]] = f"perfdig ended with status {ended.returncode}"
            return []
        if not ended.stdout:
            raise Error("\n".join(said), ended.returncode)
        self.report.notes += [line.removeprefix("note: ") for line in said if line.startswith("note: ")]
        rows = json.loads(ended.stdout)["rows"]
        self.report.failed.update((row["source"], row["error"]) for row in rows if row["outcome"] == "failed")
        return [row for row in rows if row["outcome"] != "failed"]
