"""The driver's access to any Hadoop file system, with Spark's own settings and credentials."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from .._program import Error, StrPath, UsageError


class Entry(NamedTuple):
    uri: str
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> str:
        # The slash stays, since a file system's root is nothing without it.
        return self.uri.removesuffix(self.name)


def _entry(status: Any) -> Entry:
    return Entry(status.getPath().toString(), status.getLen(), status.isDirectory())


class Storage:
    """The file system that holds `path`, whose full form is `root`."""

    def __init__(self, spark: SparkSession, path: StrPath) -> None:
        if not hasattr(spark, "_jsparkSession"):
            raise UsageError("this needs a classic Spark session, since Spark Connect reaches no file system", 2)
        jvm: Any = spark._jvm
        self._jvm = jvm
        self._path = jvm.org.apache.hadoop.fs.Path
        given = self._path(os.fspath(path))
        self._system = given.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        self.root: str = self._system.makeQualified(given).toString()

    def matches(self) -> list[Entry]:
        """What `root` names, or else matches as a pattern."""
        if self.exists(self.root):
            return [_entry(self._system.getFileStatus(self._path(self.root)))]
        return [_entry(status) for status in self._system.globStatus(self._path(self.root)) or []]

    def exists(self, uri: str) -> bool:
        return bool(self._system.exists(self._path(uri)))

    def entries(self, folder: str) -> list[Entry]:
        return sorted(_entry(status) for status in self._system.listStatus(self._path(folder)))

    def names(self, folder: str) -> list[str]:
        """The names in a folder, if it exists. They cross from Java in one piece, since there may be millions."""
        if not self.exists(folder):
            return []
        paths = self._jvm.org.apache.hadoop.fs.FileUtil.stat2Paths(self._system.listStatus(self._path(folder)))
        listed = self._jvm.org.apache.commons.lang3.ArrayUtils.toString(paths)[1:-1]
        return [uri.rpartition("/")[2] for uri in listed.split(f",{folder.partition(':')[0]}:/") if uri]

    def changed(self, uri: str) -> int | None:
        """When a file was last written, or `None` if there is none."""
        found = self._system.globStatus(self._path(escape(uri)))
        return int(found[0].getModificationTime()) if found else None

    def try_to_open(self, uri: str) -> None:
        self._system.open(self._path(uri)).close()

    def read(self, uri: str) -> bytes:
        stream = self._system.open(self._path(uri))
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, uri: str, content: bytes, *, overwrite: bool = True) -> None:
        stream = self._system.create(self._path(uri), overwrite)
        try:
            stream.write(content)
        finally:
            stream.close()

    def make_folder(self, uri: str) -> None:
        self._system.mkdirs(self._path(uri))

    def move(self, source: str, target: str) -> None:
        if not self._system.rename(self._path(source), self._path(target)):
            raise Error(f"cannot move {source} to {target}")

    def remove(self, uri: str) -> None:
        self._system.delete(self._path(uri), True)

    def fetch(self, folder: Path) -> Path:
        """A path on this machine with the contents of `root`. What lies elsewhere is copied into `folder`."""
        if not self.exists(self.root):
            raise Error(f"cannot read symbols from {self.root}: no such file or folder")
        if self.root.startswith("file:"):
            return Path(self.root.removeprefix("file:"))
        copy = folder / self.root.rpartition("/")[2]
        self.download(self.root, copy)
        return copy

    def download(self, uri: str, copy: Path) -> None:
        self._system.copyToLocalFile(False, self._path(uri), self._path(f"file:{copy}"), True)


def escape(uri: str) -> str:
    """`uri` as a pattern for a list with commas, in which braces and commas cannot be quoted."""
    return re.sub(r"[{},]", "?", re.sub(r"[\\*?\[\]]", r"\\\g<0>", uri))
