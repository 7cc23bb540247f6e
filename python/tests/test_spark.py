"""`perfdig.spark` on real Spark, with two executors in processes of their own."""

import csv
import glob
import json
import os
import re
import shutil
import signal
import struct
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from pyspark.sql import SparkSession

import perfdig
from perfdig.spark import ingest

HOSTS = 100
# What the recordings say about themselves, such as which stacks are cut off, is not the subject here.
pytestmark = pytest.mark.filterwarnings("ignore::perfdig.Note")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def spark(scratch):
    import pyspark

    # A local cluster keeps its executors' folders under Spark's home, so it gets a home of its own.
    home = scratch / "home"
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    quick_java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": scratch / "local",
        "spark.sql.warehouse.dir": scratch / "warehouse",
        "spark.sql.shuffle.partitions": 2,
        "spark.driver.extraJavaOptions": quick_java,
        "spark.executor.extraJavaOptions": quick_java,
        "spark.shuffle.io.retryWait": "0s",
        # A file system that is not `file:`, and whose paths mean nothing outside Hadoop.
        "spark.hadoop.fs.viewfs.mounttable.store.link./top": (scratch / "store").as_uri(),
    }
    (scratch / "store").mkdir()
    with pytest.MonkeyPatch.context() as environment:
        for name in ("SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME"):
            environment.setenv(name, "127.0.0.1")
        environment.setenv("SPARK_HOME", str(home))
        environment.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def variant(recording, number, samples=1):
    """Another recording than `recording`: its first `samples` are later by `number` nanoseconds."""
    changed = bytearray(recording)
    attrs, _, position, size = struct.unpack_from("<4Q", changed, 24)
    fields, end = struct.unpack_from("<Q", changed, attrs + 24)[0], position + size
    while samples and position < end:
        kind, _, length = struct.unpack_from("<IHH", changed, position)
        if kind == 9:
            # The time follows whichever there are of the identifier, the address and the thread.
            place = position + 8 + 8 * (fields & 0x10003).bit_count()
            struct.pack_into("<Q", changed, place, struct.unpack_from("<Q", changed, place)[0] + number)
            samples -= 1
        position += length
    return bytes(changed)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def tables(dataset):
    return sorted(table for table in dataset.iterdir() if table.name[0] not in "._")


def files(dataset):
    """Every file that a reader of Parquet folders would take."""
    found = (path for table in tables(dataset) for path in table.rglob("[!._]*") if path.is_file())
    return {str(path.relative_to(dataset)): path.read_bytes() for path in found}


def reported(dataset, *flags):
    options = ["--no-children", "-g", "none", "--sort", "symbol", "--show-total-period", "--format", "csv"]
    totals = Counter()
    # Each build's function has a row of its own.
    for row in csv.DictReader(perfdig.run("report", "-i", dataset, *options, *flags).splitlines()):
        totals[row["symbol"]] += int(row["period"])
    return dict(totals)


def summed(dataset):
    """All periods, as a reader that does not join with `recordings` sees them."""
    return duckdb.read_parquet(f"{glob.escape(str(dataset))}/samples/**/*.parquet").sum("period").fetchall()[0][0]


def executor_of(spark):
    """The process of an executor that this session has started, found from a task that runs in it."""

    def java_above(_):
        process = os.getpid()
        while Path(f"/proc/{process}/comm").read_text().strip() != "java":
            process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
        return process

    return spark.sparkContext.parallelize([0], 1).map(java_above).first()


def executors(spark):
    infos = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
    return {info.port() for info in infos}


@pytest.fixture(scope="module")
def fleet(spark, scratch, testdata):
    """Each host's run of two versions. One executor is killed when the first task of the first ingest has committed."""
    builds = {1: testdata / "demo", 2: testdata / "demo/slower"}
    for version, build in builds.items():
        for host in range(HOSTS):
            write(
                scratch / f"store/runs/{version}/web{host}/perf.data", variant((build / "perf.data").read_bytes(), host)
            )
        write(scratch / f"store/symbols/{version}/logstat", (build / "logstat").read_bytes())
    dataset, victim = scratch / "store/fleet", executor_of(spark)

    def add(version):
        symbols, label = "viewfs://store/top/symbols", {"version": version}
        return ingest(
            spark, f"viewfs://store/top/runs/{version}", "viewfs://store/top/fleet", symbols_from=symbols, label=label
        )

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(add, 1)
        while not first.done() and not any(map(Path.exists, committed(dataset))):
            time.sleep(0.02)
        before, tasks_done = executors(spark), len(committed(dataset))
        os.kill(victim, signal.SIGKILL)
        results = [first.result(), add(2)]
    assert 0 < tasks_done < 4 and before - executors(spark), "the executor must be lost while there is work left"
    assert [(len(result.added), result.already, result.failed) for result in results] == [(HOSTS, [], {})] * 2
    return dataset


def committed(dataset):
    try:
        return list(dataset.glob(".ingest-*/_temporary/0/task_*"))
    except FileNotFoundError:
        return []


def test_the_dataset_is_that_of_one_machine_although_an_executor_was_killed(fleet, scratch, testdata):
    for version in (1, 2):
        symbols, runs = scratch / "store/symbols", scratch / f"store/runs/{version}"
        perfdig.run(
            "export", "--append", "-o", scratch / "one", f"--label=version={version}", "--symbols-from", symbols, runs
        )
    ours, theirs = files(fleet), files(scratch / "one")
    assert ours.keys() == theirs.keys()
    # These two tell the paths that the recording and the symbols were read from.
    assert {name.partition("/")[0] for name in ours if ours[name] != theirs[name]} == {"recordings", "binaries"}
    assert [path.name for path in fleet.glob(".ingest*")] == []
    for version, build in ((1, "demo"), (2, "demo/slower")):
        expected = {symbol: HOSTS * period for symbol, period in reported(testdata / build / "perf.data").items()}
        assert reported(fleet, f"--where=version={version}") == expected


def test_the_documented_queries_give_the_reports_totals(spark, fleet, testdata):
    page = (testdata.parent / "docs/fleet.md").read_text()
    [views], [spark_views] = (re.findall(rf"```python\n(# {tool}\n.*?)```", page, re.S) for tool in ("DuckDB", "Spark"))
    names = {"spark": spark, "dataset": str(fleet)}
    exec(views + spark_views, names)
    top, versions = re.findall(r"```sql\n(.*?)```", page, re.S)
    before, after = (reported(fleet, f"--where=version={version}") for version in (1, 2))
    for answer in (lambda sql: names["database"].sql(sql).fetchall(), lambda sql: spark.sql(sql).collect()):
        assert {symbol: cost for _, symbol, cost in answer(top)} == reported(fleet)
        rows = answer(versions)
        assert rows[0][1] == "find_page"
        assert {symbol: old * HOSTS for _, symbol, old, _, _ in rows if old} == pytest.approx(before)
        assert {symbol: new * HOSTS for _, symbol, _, new, _ in rows if new} == pytest.approx(after)


def test_a_second_ingest_adds_nothing(spark, fleet, scratch):
    before = files(fleet)
    result = ingest(spark, f"{scratch}/store/runs/*/web1?/perf.data", fleet)
    assert (result.added, len(result.already), result.failed) == ([], 20, {})
    assert files(fleet) == before


def test_bad_files_are_named_and_the_rest_land_once_with_the_files_beside_them(spark, tmp_path, testdata, monkeypatch):
    whole, runs = (testdata / "demo/perf.data").read_bytes(), tmp_path / "odd [runs], { 100%"
    other = (testdata / "recordings/dwarf.data").read_bytes()
    for name, content in {
        "a.data": whole,
        "copy of a.data": whole,
        "b.data": other[:-200],
        "broken.data": b"PERFILE2 and nothing more",
        "empty.data": b"",
        "10:30.data": whole,
        "notes.txt": b"not a recording",
    }.items():
        write(runs / name, content)
    shutil.copy(testdata / "demo/logstat", runs)
    with pytest.warns(perfdig.Note) as told:
        result = ingest(spark, [runs, tmp_path / "absent"], tmp_path / "fleet")
    failed = {source.rpartition("/")[2]: reason for source, reason in result.failed.items()}
    assert failed.keys() == {"broken.data", "empty.data", "10:30.data", "absent"}
    assert any("broken.data: " + failed["broken.data"] in str(warning.message) for warning in told)
    assert (result.added, result.already) == (
        [f"file:{runs}/{name}.data" for name in "ab"],
        [f"file:{runs}/copy of a.data"],
    )

    # The upload ends, after an ingest that was interrupted between two moves.
    write(runs / "b.data", other)
    write(tmp_path / "fleet/.ingest-lock", b"")
    monkeypatch.setattr("perfdig.spark._dataset._ABANDONED_SECONDS", 0)
    sources = json.loads(perfdig.run("query", "-i", tmp_path / "fleet", "--format=json", "SELECT * FROM recordings"))
    [first] = [row["recording"] for row in sources["rows"] if row["source"] == f"file:{runs}/a.data"]
    shutil.rmtree(tmp_path / f"fleet/recordings/part={first}")
    assert len(ingest(spark, [runs / "a.data", runs / "b.data"], tmp_path / "fleet", batch=1).added) == 2
    expected = dict(Counter(reported(runs / "a.data")) + Counter(reported(runs / "b.data")))
    assert reported(tmp_path / "fleet") == expected
    assert summed(tmp_path / "fleet") == sum(expected.values())


@pytest.mark.parametrize(
    "turns", [["cut", "whole"], ["whole", "cut"], ["*"]], ids=["cut first", "whole first", "at once"]
)
def test_a_copy_with_an_id_of_its_own_gives_way_to_the_whole_recording(spark, scratch, tmp_path, testdata, turns):
    whole, other = ((testdata / build / "perf.data").read_bytes() for build in ("demo", "demo/slower"))
    # While perf records, the header states no size.
    write(tmp_path / "cut/perf.data", (whole[:48] + bytes(8) + whole[56:])[: len(whole) // 2])
    write(tmp_path / "whole/perf.data", whole)
    write(tmp_path / "whole/damaged.data", other[: len(other) // 2])
    dataset = scratch / "store" / f"{tmp_path.name}[1]"
    results = [ingest(spark, tmp_path / turn, f"viewfs://store/top/{dataset.name}") for turn in turns]
    assert results[-1].already == ([] if turns[0] == "cut" else [f"file:{tmp_path}/cut/perf.data"])
    expected = sum(sum(reported(path).values()) for path in (tmp_path / "whole").iterdir())
    assert sum(reported(dataset).values()) == expected
    assert summed(dataset) == expected
    assert {len(list(table.glob("part=*"))) for table in tables(dataset)} == {2}


def test_a_damaged_recording_that_only_overlaps_another_stays_and_is_compared_once(
    spark, tmp_path, testdata, monkeypatch
):
    whole, dataset = (testdata / "demo/perf.data").read_bytes(), tmp_path / "fleet"
    # Another host's recording, whose clock is a nanosecond ahead.
    other = variant(whole, 1, samples=10**6)
    write(tmp_path / "runs/whole.data", whole)
    write(tmp_path / "runs/other.data", other[: len(other) // 2])
    assert len(ingest(spark, tmp_path / "runs", dataset).added) == 2
    monkeypatch.setattr("perfdig.spark._dataset.Dataset.download", None)
    assert len(ingest(spark, tmp_path / "runs", dataset).already) == 2
    assert summed(dataset) == sum(sum(reported(path).values()) for path in (tmp_path / "runs").iterdir())

    # A removal that was interrupted after its first step is finished by any ingest.
    [damaged] = (dataset / "_damaged").glob("part=*")
    shutil.rmtree(dataset / "recordings" / damaged.name)
    ingest(spark, tmp_path / "runs/whole.data", dataset)
    assert summed(dataset) == sum(reported(tmp_path / "runs/whole.data").values())


def test_mistakes_are_told_before_any_job(spark, tmp_path, testdata):
    write(tmp_path / "other/file", b"")
    for output, options, message in [
        ("other", {}, "neither empty nor a dataset"),
        ("fleet", {"label": {"period": 1}}, "a column is called period"),
        ("fleet", {"colour": "red"}, "--colour"),
        ("fleet", {"symbols_from": tmp_path / "absent"}, "cannot read symbols from"),
    ]:
        with pytest.raises(perfdig.Error, match=message):
            ingest(spark, testdata / "demo/perf.data", tmp_path / output, **options)
    assert not (tmp_path / "fleet").exists()
