"""Finds the recordings and the files that go with them, and divides them into shares for the executors."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from .._program import StrPath
from ._storage import Entry, Storage

MARKER = "_perfdig.json"
# Spark reads a file into one Java array.
_LARGEST_FILE = 2000 << 20
_SHARE_BYTES = 512 << 20
_SHARE_RECORDINGS = 100
# JIT files, and what looks like a program, a library or a debug file.
_SYMBOL_FILE = re.compile(r"perf-\d+\.map|jit-\d+\.dump|[^._][^.]*|[^._].*\.(so(\.\d+)*|debug|dwo|dwp|ko)")


class Recording(NamedTuple):
    uri: str
    # Its own, of which `perf record --threads` writes several, and the result of `perf archive`.
    files: list[Entry]
    # The files beside it, in which perfdig may find symbols. Its neighbours have the same list.
    beside: list[Entry]


class Share(NamedTuple):
    """Recordings that one task converts together."""

    recordings: list[Recording]

    def uris(self) -> list[str]:
        """The files that it needs."""
        return sorted({file.uri for recording in self.recordings for file in recording.files + recording.beside})


def _is_recording(name: str) -> bool:
    extensions = name.split(".")[1:]
    return ("data" in extensions or "folded" in extensions) and "tar" not in extensions


def _is_one_recording(entries: list[Entry]) -> bool:
    return {"data", "data.0"} <= {entry.name for entry in entries}


def _obstacle(entry: Entry) -> str | None:
    if entry.size > _LARGEST_FILE:
        return "Spark reads no file over 2000 MiB; compress it with zstd, or add it with `perfdig export`"
    if entry.name.startswith(("_", ".")) or ":" in entry.name:
        return "Spark reads no file whose name starts with _ or . or holds a colon"
    return None


def _can_open(storage: Storage, file: Entry) -> bool:
    try:
        storage.try_to_open(file.uri)
    except Py4JJavaError:
        return False
    return True


class Inputs:
    """The recordings at `paths`, and why those in `failed` cannot be had."""

    def __init__(self, spark: SparkSession, paths: Iterable[StrPath]) -> None:
        self.failed: dict[str, str] = {}
        self._folders: dict[str, tuple[dict[str, Entry], list[Entry]]] = {}
        found: dict[str, Recording] = {}
        for path in paths:
            storage = Storage(spark, path)
            known = len(self.failed)
            own = [recording for entry in storage.matches() for recording in self._below(storage, entry)]
            if not own and len(self.failed) == known:
                self.failed[storage.root] = "no recording is there"
            found.update((recording.uri, recording) for recording in own)
        self.recordings = [found[uri] for uri in sorted(found)]

    def _folder(self, storage: Storage, uri: str) -> tuple[dict[str, Entry], list[Entry]]:
        """All that a folder holds, by name, and its symbol files."""
        uri = uri.removesuffix("/") + "/"
        if uri not in self._folders:
            entries = storage.entries(uri)
            files = [entry for entry in entries if not entry.is_folder and entry.size and not _obstacle(entry)]
            symbols = [file for file in files if _SYMBOL_FILE.fullmatch(file.name) and _can_open(storage, file)]
            self._folders[uri] = {entry.name: entry for entry in entries}, symbols
        return self._folders[uri]

    def _below(self, storage: Storage, entry: Entry) -> Iterator[Recording]:
        try:
            inside = list(self._folder(storage, entry.uri)[0].values()) if entry.is_folder else []
            if not entry.is_folder or _is_one_recording(inside):
                yield from self._recording(storage, entry, [file for file in inside if not file.is_folder] or [entry])
            elif not any(child.name == MARKER for child in inside):
                for child in inside:
                    if not child.name.startswith(("_", ".")) and (child.is_folder or _is_recording(child.name)):
                        yield from self._below(storage, child)
        except Py4JJavaError as error:
            self.failed[entry.uri] = str(error.java_exception.getMessage())

    def _recording(self, storage: Storage, entry: Entry, files: list[Entry]) -> Iterator[Recording]:
        neighbours, beside = self._folder(storage, entry.parent)
        archive = neighbours.get(f"{entry.name}.tar.bz2")
        files = [file for file in [*files, archive] if file and file.size]
        obstacle = next(filter(None, map(_obstacle, files)), None if files else "the file is empty")
        if obstacle:
            self.failed[entry.uri] = obstacle
        else:
            # A task that cannot open a file would fail the whole job.
            for file in files:
                storage.try_to_open(file.uri)
            yield Recording(entry.uri, files, beside)


def divide(recordings: list[Recording], cores: int) -> list[Share]:
    """Shares that keep all cores busy. Each reads its binaries once, so they are no smaller than that takes."""
    most = min(_SHARE_RECORDINGS, -(-len(recordings) // (4 * cores)))
    shares: list[Share] = []
    size = 0
    for recording in recordings:
        if not shares or len(shares[-1].recordings) >= most or size >= _SHARE_BYTES:
            shares.append(Share([]))
            size = 0
        shares[-1].recordings.append(recording)
        size += sum(file.size for file in recording.files)
    return shares
