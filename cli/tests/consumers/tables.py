"""Reads perfdig's tables with one real library, and prints what it finds as JSON.

Usage: tables.py READER PATH [SQL]
"""

import json
import sys
from pathlib import Path

KEYS = ["event", "symbol"]


def dataset_tables(path):
    return [table for table in Path(path).iterdir() if table.is_dir() and table.name[0] not in "._"]


def pyarrow_table(path):
    import pyarrow.ipc
    import pyarrow.parquet

    table = pyarrow.ipc.open_file(path).read_all() if path.endswith(".arrow") else pyarrow.parquet.read_table(path)
    table.validate(full=True)
    return table


def rows(path):
    return pyarrow_table(path).to_pylist()


def all_rows(path):
    return {table.name: rows(str(table)) for table in dataset_tables(path)}


def pyarrow(path):
    totals = pyarrow_table(path).group_by(KEYS).aggregate([("period", "sum")])
    return [[row["event"], row["symbol"], row["period_sum"]] for row in totals.to_pylist()]


def pandas(path):
    import pandas

    frame = pandas.read_feather(path) if path.endswith(".arrow") else pandas.read_parquet(path)
    return [[*key, int(total)] for key, total in frame.groupby(KEYS, observed=True)["period"].sum().items()]


def polars(path, sql=None):
    import polars

    if sql:
        tables = {table.name: polars.scan_parquet(f"{table}/**/*.parquet") for table in dataset_tables(path)}
        return polars.SQLContext(tables).execute(sql).collect().rows()
    frame = polars.read_ipc(path) if path.endswith(".arrow") else polars.read_parquet(path)
    return frame.group_by(KEYS).agg(polars.col("period").sum()).rows()


def duckdb(path, sql=None):
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    if not sql:
        return database.read_parquet(path).aggregate("event, symbol, SUM(period)").fetchall()
    for table in dataset_tables(path):
        database.read_parquet(f"{table}/**/*.parquet").create_view(table.name)
    return database.sql(sql).fetchall()


def spark(path, sql):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.sql.shuffle.partitions", "1")
    session = builder.getOrCreate()
    for table in dataset_tables(path):
        frame = session.read.parquet(str(table))
        # This decodes every column, which the query alone would not.
        frame.write.format("noop").mode("overwrite").save()
        frame.createOrReplaceTempView(table.name)
    return [list(row) for row in session.sql(sql).collect()]


def to_json(value):
    return value.decode("latin-1") if isinstance(value, bytes) else value.isoformat()


if __name__ == "__main__":
    readers = {reader.__name__: reader for reader in [rows, all_rows, pyarrow, pandas, polars, duckdb, spark]}
    json.dump(readers[sys.argv[1]](*sys.argv[2:]), sys.stdout, default=to_json)
