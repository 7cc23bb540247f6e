"""The driver's part: moves what the tasks have committed into the dataset, each recording whole and once."""

from __future__ import annotations

import contextlib
import json
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from py4j.protocol import Py4JJavaError

from .._program import Error
from ._convert import DAMAGED, ENDING, REPORT, Converted, Report
from ._inputs import MARKER
from ._storage import Storage

_FORMAT = {"format": "perfdig dataset", "version": 1}
_RECORDINGS = "recordings"
_COMPARED = ".compared"
_LOCK = ".ingest-lock"
# A driver holds the lock for this many recordings, which take seconds. One that it has held for long is abandoned.
_LOCKED_RECORDINGS = 64
_ABANDONED_SECONDS = 600
# Moves wait for the file system, and not for the processor.
_MOVERS = 16


class Staged(NamedTuple):
    """A converted recording, whose file for a table is `folder`/file=ID.TABLE/`name`."""

    converted: Converted
    folder: str
    name: str


class Dataset:
    """A dataset on any Hadoop file system, which is made when the first recording is added."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._root = storage.root
        self.recordings_table = f"{self._root}/{_RECORDINGS}"
        self._tables: set[str] = set()
        names = [name for name in storage.names(self._root) if not name.startswith(".")]
        if names and MARKER not in names:
            raise Error(f"{self._root} is neither empty nor a dataset")
        if names and json.loads(storage.read(f"{self._root}/{MARKER}")) != _FORMAT:
            raise Error(f"{self._root} is a dataset of another version; upgrade perfdig")

    def _ids(self, table: str) -> set[str]:
        return {name.removeprefix("part=") for name in self._storage.names(f"{self._root}/{table}")}

    def whole_recordings(self) -> set[str]:
        return self._ids(_RECORDINGS) - self._ids(DAMAGED)

    def damaged_recordings(self) -> set[str]:
        return self._ids(_RECORDINGS) & self._ids(DAMAGED)

    def _partition(self, table: str, recording: str) -> str:
        return f"{self._root}/{table}/part={recording}"

    def _has(self, table: str, recording: str) -> bool:
        return self._storage.exists(self._partition(table, recording))

    def _stored_tables(self) -> list[str]:
        """In the order in which a recording leaves them, and then the folders of its marks."""
        tables = (name for name in self._storage.names(self._root) if name[0] not in "._")
        return [*sorted(tables, key=_turn, reverse=True), _COMPARED, DAMAGED]

    def download(self, recordings: list[str], folder: Path) -> None:
        """Makes `folder` a dataset of those that are still there."""
        self._storage.download(f"{self._root}/{MARKER}", folder / MARKER)
        for recording in recordings:
            with self._lock():
                if self._has(_RECORDINGS, recording):
                    self._download_partitions(recording, folder)

    def _download_partitions(self, recording: str, folder: Path) -> None:
        for table in self._stored_tables():
            if self._has(table, recording):
                (folder / table).mkdir(exist_ok=True)
                self._storage.download(self._partition(table, recording), folder / table / f"part={recording}")

    def compared_with(self, damaged: str) -> set[str]:
        """The recordings that it is known to be no lesser copy of."""
        with self._lock():
            path = self._partition(_COMPARED, damaged)
            return set(self._storage.read(path).decode().split()) if self._storage.exists(path) else set()

    def set_compared_with(self, damaged: str, others: set[str]) -> None:
        with self._lock():
            self._storage.write(self._partition(_COMPARED, damaged), "\n".join(sorted(others)).encode())

    def remove_damaged(self, recording: str) -> None:
        """Removes it, unless another ingest has made it whole meanwhile."""
        with self._lock():
            self._remove_if_damaged(recording)

    def remove_leftovers(self) -> None:
        """Removes the rest of each damaged recording whose adding or removal was interrupted."""
        for recording in self._ids(DAMAGED) - self._ids(_RECORDINGS):
            with self._lock():
                if not self._has(_RECORDINGS, recording):
                    self._remove_if_damaged(recording)

    def _remove_if_damaged(self, recording: str) -> None:
        if self._has(DAMAGED, recording):
            for table in self._stored_tables():
                self._storage.remove(self._partition(table, recording))

    @contextlib.contextmanager
    def staging(self) -> Iterator[str]:
        """A folder that readers skip, for one job's output."""
        folder = f"{self._root}/.ingest-{uuid.uuid4().hex}"
        try:
            yield folder
        finally:
            self._storage.remove(folder)

    def reports(self, staging: str) -> Iterator[tuple[Report, list[Staged]]]:
        """What each task has committed."""
        for task in sorted(name for name in self._storage.names(staging) if name.startswith("task=")):
            folder = f"{staging}/{task}"
            # All the files of a task have one name.
            [file] = [entry for entry in self._storage.entries(f"{folder}/file={REPORT}") if entry.name[0] not in "._"]
            report = Report(**json.loads(self._storage.read(file.uri).removesuffix(ENDING.encode())))
            for converted in report.converted[:1]:
                written = self._storage.read(f"{folder}/file={converted['recording']}.{_RECORDINGS}/{file.name}")
                if len(written) != converted["tables"][_RECORDINGS]:
                    raise Error("this version of Spark alters the bytes that it writes as text; nothing was added")
            yield report, [Staged(converted, folder, file.name) for converted in report.converted]

    def add(self, staged: list[Staged]) -> dict[str, str]:
        """Adds those that are new, or whole where the dataset has a damaged copy. Returns their ids, by source."""
        best: dict[str, Staged] = {}
        for each in sorted(staged, key=lambda each: (each.converted["is_damaged"], each.converted["source"])):
            best.setdefault(each.converted["recording"], each)
        chosen = list(best.values())
        added: dict[str, str] = {}
        for start in range(0, len(chosen), _LOCKED_RECORDINGS):
            some = chosen[start : start + _LOCKED_RECORDINGS]
            with self._lock(), ThreadPoolExecutor(_MOVERS) as movers:
                self._prepare({table for each in some for table in each.converted["tables"]})
                moved = zip(some, movers.map(self._move_in, some), strict=True)
                added |= {each.converted["source"]: each.converted["recording"] for each, is_new in moved if is_new}
        return added

    def _prepare(self, tables: set[str]) -> None:
        if not self._storage.exists(f"{self._root}/{MARKER}"):
            self._storage.write(f"{self._root}/.{MARKER}", json.dumps(_FORMAT, separators=(",", ":")).encode() + b"\n")
            self._storage.move(f"{self._root}/.{MARKER}", f"{self._root}/{MARKER}")
        for table in tables - self._tables:
            self._storage.make_folder(f"{self._root}/{table}")
        self._tables |= tables

    def _move_in(self, staged: Staged) -> bool:
        storage, converted = self._storage, staged.converted
        recording = converted["recording"]
        if self._has(_RECORDINGS, recording):
            if converted["is_damaged"] or not self._has(DAMAGED, recording):
                return False
            storage.remove(self._partition(_RECORDINGS, recording))
        if converted["is_damaged"]:
            storage.write(self._partition(DAMAGED, recording), b"")
        else:
            storage.remove(self._partition(DAMAGED, recording))
        for table in sorted(converted["tables"], key=_turn):
            folder = f"{staged.folder}/file={recording}.{table}"
            storage.move(f"{folder}/{staged.name}", f"{folder}/data.parquet")
            # Hadoop would move the folder into one that an interrupted run has left.
            storage.remove(self._partition(table, recording))
            storage.move(folder, self._partition(table, recording))
        return True

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """Hadoop has no locks, but only one driver can create a file."""
        path = f"{self._root}/{_LOCK}"
        holder, since, is_retry = None, time.monotonic(), False
        while True:
            try:
                self._storage.write(path, b"", overwrite=False)
                break
            except Py4JJavaError:
                changed = self._storage.changed(path)
                if changed is None and is_retry:
                    raise
            is_retry = changed is None
            if changed != holder:
                holder, since = changed, time.monotonic()
            elif time.monotonic() - since > _ABANDONED_SECONDS:
                self._storage.remove(path)
            time.sleep(0.2)
        try:
            yield
        finally:
            self._storage.remove(path)


def _turn(table: str) -> tuple[bool, bool, bool]:
    """No row appears before what it refers to, and a recording counts from the last move on."""
    # Only the tables of tracepoints have an underscore.
    refers_to_samples = table in ("branches", "records") or "_" in table
    return table == _RECORDINGS, refers_to_samples, table == "samples"
