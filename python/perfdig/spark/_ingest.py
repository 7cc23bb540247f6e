"""Runs the jobs of an ingest."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyspark import RDD, SparkContext
from pyspark.sql import SparkSession

from .._options import flags
from .._program import Error, Note, StrPath, UsageError, execute
from . import _symbols
from ._convert import ENDING, Job
from ._copies import remove_lesser_copies
from ._dataset import Dataset, Staged
from ._inputs import Inputs, Recording, Share, divide
from ._storage import Storage, escape

_PLACES = ("symfs", "kallsyms", "vmlinux", "guestkallsyms", "guestvmlinux", "buildid_dir")
_MOST_WARNINGS = 10


@dataclass
class Ingested:
    """What became of the recordings, each named by its URI."""

    added: list[str] = field(default_factory=list)
    already: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Those that were skipped, each with the reason."""
    notes: list[str] = field(default_factory=list)
    """What to know about those that were converted, such as lost samples or code with no names."""

    def __repr__(self) -> str:
        return f"<Ingested: {len(self.added)} added, {len(self.already)} there already, {len(self.failed)} failed>"


def ingest(
    spark: SparkSession,
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    symbols_from: StrPath | Iterable[StrPath] | None = None,
    label: Mapping[str, object] | None = None,
    batch: int = 2000,
    **options: Any,
) -> Ingested:
    """Converts recordings on the executors, and adds those that it lacks to the dataset `output`.

    `paths` are files, folders or patterns. They, `output` and `symbols_from` may be on any file system that Spark
    reads. Recordings land `batch` at a time, so an ingest that is interrupted keeps most of its work. `options` are
    the filters and the other `perfdig.Options`. A recording that cannot be read is skipped, with a warning.
    """
    if batch < 1:
        raise UsageError("`batch` must be at least 1", 2)
    places = {"symbols_from": symbols_from} | {name: options.pop(name, None) for name in _PLACES}
    words = _checked(flags("export", options | {"label": label}))
    dataset = Dataset(Storage(spark, output))
    inputs = Inputs(spark, [paths] if isinstance(paths, str | os.PathLike) else paths)
    sent, result = _symbols.send(spark, places), Ingested(failed=inputs.failed)
    added: dict[str, str] = {}
    for start in range(0, len(inputs.recordings), batch):
        added |= _add(spark, inputs.recordings[start : start + batch], dataset, words, sent, result)
    removed = remove_lesser_copies(spark, dataset)
    for source, recording in sorted(added.items()):
        (result.already if recording in removed else result.added).append(source)
    result.already.sort()
    _warn([f"skipped {source}: {reason}" for source, reason in sorted(result.failed.items())], "failed")
    _warn(result.notes, "notes")
    return result


def _checked(words: list[str]) -> list[str]:
    """Has the program refuse wrong options here, and not in every task."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            execute(["export", "--append", "--dry-run", f"--output={scratch}", *words, "--", f"{scratch}/absent"])
        except Error as error:
            if f"{scratch}/absent: no such file" not in str(error):
                raise
    return words


def _add(
    spark: SparkSession,
    recordings: list[Recording],
    dataset: Dataset,
    words: list[str],
    places: _symbols.Places,
    result: Ingested,
) -> dict[str, str]:
    """Returns the ids of those that it has added, by source. `result` takes the rest."""
    context = spark.sparkContext
    shares = divide(recordings, context.defaultParallelism)
    job = Job(context.broadcast(shares), context.broadcast(dataset.whole_recordings()), words, places)
    rows = _files(context, shares).mapPartitionsWithIndex(job.run)
    files = spark.createDataFrame(rows, "task int, file string, content binary")
    writer = files.select("task", "file", files.content.cast("string")).write.partitionBy("task", "file")
    with dataset.staging() as staging:
        writer.text(staging, compression="none", lineSep=ENDING)
        staged: list[Staged] = []
        already: set[str] = set()
        for report, own in dataset.reports(staging):
            staged += own
            already.update(report.already, (converted["source"] for converted in report.converted))
            result.failed |= report.failed
            result.notes += report.notes
        added = dataset.add(staged)
    job.shares.destroy()
    job.known.destroy()
    result.already += already - added.keys()
    return added


def _files(context: SparkContext, shares: list[Share]) -> RDD[tuple[str, bytes]]:
    """Pairs of a URI and its content, with a partition for each share.

    The `binaryFile` source would need a shuffle for that, and copies a file several times within the heap.
    """
    patterns = (",".join(map(escape, share.uris())) for share in shares)
    return context.union([context.binaryFiles(pattern, 1).coalesce(1) for pattern in patterns])


def _warn(messages: list[str], attribute: str) -> None:
    hidden = len(messages) - _MOST_WARNINGS
    rest = [f"{hidden} more are in the result's `{attribute}`"] if hidden > 0 else []
    for message in messages[:_MOST_WARNINGS] + rest:
        warnings.warn(message, Note, stacklevel=3)
