"""Converts a fleet's recordings into a dataset on Spark's executors."""

from .._extras import require

require("spark", "pyspark")

from ._ingest import Ingested, ingest  # noqa: E402

__all__ = ["Ingested", "ingest"]
