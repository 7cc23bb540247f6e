"""Finds damaged copies of other recordings in a dataset. One that was cut off early has an id of its own."""

from __future__ import annotations

import json
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from .._program import Note, run
from ._dataset import Dataset
from ._storage import escape

# The most recordings that lie on the driver's disk beside a copy.
_AT_ONCE = 64


def remove_lesser_copies(spark: SparkSession, dataset: Dataset) -> set[str]:
    """Leaves only the most complete copy of each recording. Returns the ids of those that went."""
    dataset.remove_leftovers()
    removed = set()
    for copy, others in _suspects(spark, dataset).items():
        if _is_lesser_copy(dataset, copy, others):
            dataset.remove_damaged(copy)
            removed.add(copy)
    return removed


def _is_lesser_copy(dataset: Dataset, copy: str, others: list[str]) -> bool:
    compared = dataset.compared_with(copy)
    due = [other for other in others if other not in compared]
    for start in range(0, len(due), _AT_ONCE):
        counted = _counted(dataset, [copy, *due[start : start + _AT_ONCE]])
        if copy not in counted:
            return True
        compared |= counted
        dataset.set_compared_with(copy, compared)
    return False


def _counted(dataset: Dataset, recordings: list[str]) -> set[str]:
    """The program compares their samples, and a query sees one copy of each."""
    with tempfile.TemporaryDirectory() as local, warnings.catch_warnings():
        warnings.simplefilter("ignore", Note)
        dataset.download(recordings, Path(local))
        listed = run("query", "-i", local, "--format=json", "SELECT recording FROM recordings")
    return {row["recording"] for row in json.loads(listed)["rows"]}


def _suspects(spark: SparkSession, dataset: Dataset) -> dict[str, list[str]]:
    """For each damaged recording, those during which it starts and whose size it may have had."""
    suspects = defaultdict(list)
    if damaged := dataset.damaged_recordings():
        # Left to guess the type of `part`, Spark stalls on an id that reads as a number, like 1234567e50000000.
        reader = spark.read.options(recursiveFileLookup=True, ignoreMissingFiles=True)
        every = reader.parquet(escape(dataset.recordings_table))
        copies = every.where(every.recording.isin(list(damaged))).select(
            every.recording.alias("copy"), every.first_time.alias("start"), every.data_size.alias("size")
        )
        fits = sql.expr("copy != recording AND start BETWEEN first_time AND last_time AND size IN (0, data_size)")
        for copy, other in every.join(sql.broadcast(copies), fits).select("copy", "recording").collect():
            suspects[copy].append(other)
    return suspects
