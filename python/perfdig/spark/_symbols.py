"""Gets the places that the user named for symbols to the executors."""

from __future__ import annotations

import os
import tarfile
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from .._options import flags
from .._program import StrPath
from ._storage import Storage

# As elsewhere in Spark, this marks a path that every executor has.
_EVERYWHERE = "local:"


class Places(NamedTuple):
    """For each option, paths within `archive`, or absolute ones."""

    archive: str
    paths: dict[str, list[str]]

    def flags(self) -> list[str]:
        """The flags that name them, on an executor."""
        root = Path(SparkFiles.get(self.archive))
        return flags("export", {option: [root / path for path in paths] for option, paths in self.paths.items()})


def send(spark: SparkSession, options: Mapping[str, StrPath | Iterable[StrPath] | None]) -> Places:
    """Packs the files and folders into one archive, which Spark unpacks once on each executor."""
    places = Places(f"perfdig-symbols-{uuid.uuid4().hex}.tar", {})
    wanted: dict[str, Storage] = {}
    for option, given in options.items():
        listed = [given] if isinstance(given, str | os.PathLike) else given or []
        for path in [os.fspath(path) for path in listed]:
            if path.startswith(_EVERYWHERE):
                name = path.removeprefix(_EVERYWHERE)
            else:
                storage = Storage(spark, path)
                name = f"{len(wanted)}/{storage.root.rpartition('/')[2]}"
                wanted[name] = storage
            places.paths.setdefault(option, []).append(name)
    if wanted:
        # Executors that start later fetch it too, so it lies where it lasts as long as the session.
        archive = Path(SparkFiles.getRootDirectory(), f"packed-{places.archive}")
        with tarfile.open(archive, "w") as packed:
            for name, storage in wanted.items():
                with tempfile.TemporaryDirectory() as scratch:
                    packed.add(storage.fetch(Path(scratch)).resolve(), name)
        spark.sparkContext.addArchive(f"{archive.as_uri()}#{places.archive}")
    return places
