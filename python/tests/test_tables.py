"""A profile's tables, reports, queries and exports, against perf's answers."""

import gzip
import re
from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from perf_answers import LOGSTAT, TESTDATA, perf_counts, perf_report, perf_samples, perf_script, recording

import perfdig


def read(name="pipe", **options):
    return perfdig.read(recording(name), symbols_from=LOGSTAT, inline=False, **options)


def counts(profile):
    return Counter(profile.samples["symbol"])


@pytest.mark.parametrize("name", ["pipe", "compressed", "threads"])
def test_samples_are_those_of_perf_script(name):
    samples = read(name).samples
    assert samples.select("tid", pl.col("time") // 1000, "period", "stack").rows() == perf_samples(name)
    assert samples.schema["stack"] == pl.List(pl.Categorical)


def test_arrow_is_mapped_and_not_copied():
    allocated = pa.total_allocated_bytes()
    table = read().to_arrow()
    assert pa.total_allocated_bytes() == allocated
    table.validate(full=True)
    assert table["stack"].to_pylist() == [stack for *_, stack in perf_samples("pipe")]


def test_pandas_has_whole_numbers_and_only_the_names_that_occur():
    frame = read().to_pandas()
    assert frame["symbol"].value_counts().to_dict() == perf_counts("pipe")
    assert frame["cpu"].isna().all() and pd.api.types.is_integer_dtype(frame["cpu"])
    stacks = [stack for *_, stack in perf_samples("pipe")]
    assert frame["stack"].tolist() == stacks
    assert frame["stack"].explode().tolist() == [name for stack in stacks for name in stack]
    assert frame[frame["symbol"] == "merge"]["stack"].tolist() == [stack for stack in stacks if stack[0] == "merge"]


def test_stacks_join_to_samples():
    profile = read()
    joined = profile.samples.select("time", "stack_id").join(profile.stacks, left_on="stack_id", right_on="id")
    assert joined.sort("time")["stack"].to_list() == [stack for *_, stack in perf_samples("pipe")]


@pytest.mark.filterwarnings("ignore::perfdig.Note")
def test_every_table_loads_into_each_library():
    profile = read("sched")
    assert {"samples", "stacks", "threads", "sched_switch"} <= set(profile.tables)
    for name in profile.tables:
        assert profile.table(name).shape == profile.to_pandas(name).shape == profile.to_arrow(name).shape
        assert not hasattr(perfdig.Profile, name) or getattr(profile, name).equals(profile.table(name))
    next_pids = [int(pid) for pid in re.findall(r"next_pid=(\d+)", perf_script("sched"))]
    assert profile.table("sched_switch")["next_pid"].to_list() == next_pids
    with pytest.raises(perfdig.UsageError, match="no table 'sample'.*sched_switch"):
        profile.table("sample")


def test_a_table_is_loaded_once_and_a_change_to_it_is_not_kept(monkeypatch):
    profile = read()
    profile.samples.drop_in_place("symbol")
    monkeypatch.setenv("PERFDIG_PROGRAM", "absent")
    assert counts(profile) == perf_counts("pipe")


def test_report_has_perfs_rows():
    rows = read().report(["dso", "symbol"], children=False).select("symbol", pl.col("overhead").round(2), "samples")
    assert {symbol: (percent, samples) for symbol, percent, samples in rows.rows()} == perf_report("pipe")


def test_report_has_children_by_default():
    under = [stack for *_, stack in perf_samples("pipe") if "sort_latencies" in stack]
    share = read().report().row(by_predicate=pl.col("symbol") == "sort_latencies", named=True)["children"]
    assert share == pytest.approx(100 * len(under) / len(perf_samples("pipe")), abs=0.001)


@pytest.mark.filterwarnings("ignore::perfdig.Note")
def test_no_matching_samples_give_empty_answers_and_no_export():
    profile = read(comms="absent")
    for frame in (profile.report(), profile.query("SELECT * FROM samples")):
        assert frame.is_empty() and "symbol" in frame.columns
    for sort in (None, ["pid", "tgid", "time", "symbol", "symbol_size", "local_weight"]):
        assert profile.report(sort).schema == read().report(sort).schema
    with pytest.raises(perfdig.Error, match="no samples pass the filters"):
        profile.to_arrow()


def test_each_pattern_of_a_list_counts():
    patterns = ["^merge$", "^find_page$"]
    matched = sum(bool({"merge", "find_page"} & set(stack)) for *_, stack in perf_samples("pipe"))
    assert read(focus=patterns).samples.height == matched
    assert read(ignore=patterns).samples.height == len(perf_samples("pipe")) - matched


def test_a_pair_of_times_is_one_range():
    def times(time):
        return perfdig.read(TESTDATA / "demo/perf.data", time=time).samples["time"].to_list()

    assert times(("10%", "60%")) == times("10%-60%")
    assert times(("60%", None)) == times("60%-100%")
    assert times((1e-5, 14.1 + 0.2)) == times(",14.3")


def test_a_switch_can_be_turned_off_again():
    profile = read(hide_unresolved=True, guest=False, debuginfod=False)
    assert profile.report(hide_unresolved=False, latency=False).equals(read().report())


def test_a_query_may_start_with_a_comment():
    answer = read().query("-- by function\nSELECT symbol, COUNT(*) AS n FROM samples GROUP BY symbol")
    assert dict(answer.rows()) == perf_counts("pipe")


@pytest.mark.parametrize(
    ("options", "keeps"),
    [
        ({"symbols": ["merge", "find_page"]}, lambda time, stack: stack[0] in ("merge", "find_page")),
        ({"symbols": (name for name in ["merge"])}, lambda time, stack: stack[0] == "merge"),
        (
            {"focus": "^parse_", "pid": range(150, 160)},
            lambda time, stack: any(name.startswith("parse_") for name in stack),
        ),
        ({"ignore": "-x|merge", "hide_unresolved": False}, lambda time, stack: "merge" not in stack),
        ({"time": (18.25, 18.28), "jobs": 1}, lambda time, stack: 18_250_000 <= time <= 18_280_000),
        ({"time": (None, 18.25), "event": None}, lambda time, stack: time <= 18_250_000),
    ],
)
def test_filters_hold_for_tables_and_reports(options, keeps):
    expected = Counter(stack[0] for _, time, _, stack in perf_samples("pipe") if keeps(time, stack))
    profile = read(**options)
    assert counts(profile) == expected
    assert dict(profile.report(children=False).select("symbol", "samples").rows()) == expected


def test_a_methods_filter_replaces_the_profiles():
    assert read(symbols="merge").report(symbols="find_page", children=False)["symbol"].to_list() == ["find_page"]


def test_exports_go_by_name_or_by_format(tmp_path):
    profile = read()
    table = pyarrow.parquet.read_table(profile.export(tmp_path / "samples.parquet"))
    assert Counter(table["symbol"].to_pylist()) == perf_counts("pipe")
    folded = gzip.decompress(profile.export(tmp_path / "stacks.gz", "folded").read_bytes()).decode()
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == sum(row[2] for row in perf_samples("pipe"))


def test_a_datasets_samples_tell_their_recordings_apart(tmp_path):
    for name in ("pipe", "compressed"):
        read(name).export(tmp_path / "fleet", "dataset", append=True, label={"kind": name})
    fleet = perfdig.read(tmp_path / "fleet")
    joined = fleet.samples.join(fleet.stacks, left_on=["recording", "stack_id"], right_on=["recording", "id"])
    for name in ("pipe", "compressed"):
        stacks = joined.filter(kind=name).sort("time")["stack_right"].to_list()
        assert stacks == [stack for *_, stack in perf_samples(name)]
    assert counts(perfdig.read(tmp_path / "fleet/kind=pipe")) == perf_counts("pipe")
    assert counts(perfdig.read(tmp_path / "fleet", where={"kind": "compressed"})) == perf_counts("compressed")


def test_a_bundle_brings_its_own_names():
    expected = Counter((TESTDATA / "bundles/version-1.txt").read_text().split())
    assert counts(perfdig.read(TESTDATA / "bundles/version-1.perfdig")) == expected


def test_names_in_folded_text_arrive_as_they_are(tmp_path):
    weights = {"-[View draw]": 5, "=SUM(1)": 4, "123": 3, "naïve\x1b'\"": 2}
    path = tmp_path / "odd.folded"
    path.write_text("".join(f"main;{name} {weight}\n" for name, weight in weights.items()), encoding="utf-8")
    profile = perfdig.read(path)
    assert dict(profile.samples.group_by("symbol").agg(pl.sum("period")).rows()) == weights
    assert dict(profile.report(children=False).select("symbol", "period").rows()) == weights
    assert profile.report(symbols="-[View draw]", children=False)["period"].to_list() == [5]
