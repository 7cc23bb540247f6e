"""Comparing the demo's two builds, of which the second was made to be slower in `find_page`."""

import csv
import io
import shutil
import subprocess

import pytest
from perf_answers import AFTER, BEFORE, LOGSTAT, perf_samples, recording

import perfdig


def test_the_slower_function_comes_first():
    changes = perfdig.diff(BEFORE, str(AFTER))
    assert changes.filter(verdict="slower")["symbol"].to_list() == changes["symbol"][:1].to_list() == ["find_page"]
    assert perfdig.diff_summary(BEFORE, AFTER)["headline"].startswith("find_page is slower")


@pytest.mark.parametrize(("options", "flags"), [({}, []), ({"children": False}, ["--no-children"])])
def test_the_frame_agrees_with_the_commands_csv(options, flags):
    printed = csv.DictReader(io.StringIO(perfdig.run("diff", BEFORE, AFTER, "--format=csv", *flags)))
    for row, texts in zip(perfdig.diff(BEFORE, AFTER, **options).to_dicts(), printed, strict=True):
        for name, text in texts.items():
            if isinstance(value := row.get(name), float):
                assert value == float(text), name
            else:
                assert ("" if value is None else str(value)).lower() == text.lower(), name


def test_repeated_runs_give_means_for_each_unit_of_work():
    runs = [perfdig.read(recording(name), symbols_from=LOGSTAT) for name in ("pipe", "compressed")]
    total = sum(period for name in ("pipe", "compressed") for _, _, period, _ in perf_samples(name))
    changes = perfdig.diff(runs, [recording("threads")], per=(10, 10))
    assert changes["before"].sum() == pytest.approx(total / 2 / 10)
    assert "find_page" in changes["symbol"]


def test_profiles_bring_their_own_symbols(tmp_path):
    runs = [
        perfdig.read(shutil.copy(path, tmp_path / path.parent.name), symbols_from=path.with_name("logstat"))
        for path in (BEFORE, AFTER)
    ]
    assert perfdig.diff(*runs).select("symbol", "verdict").row(0) == ("find_page", "slower")


def test_a_filter_on_one_side_only_is_refused():
    before, after = (perfdig.read(path, symbols="merge") for path in (BEFORE, AFTER))
    assert perfdig.diff(before, after, children=False)["symbol"].to_list() == ["merge"]
    with pytest.raises(perfdig.UsageError, match="differ in `symbols`"):
        perfdig.diff(before, AFTER)
    assert perfdig.diff(before, AFTER, symbols="find_page", children=False)["symbol"].to_list() == ["find_page"]


def test_the_gate_raises_and_tells_what_grew():
    assert not perfdig.diff(BEFORE, AFTER, fail_above=50).is_empty()
    with pytest.raises(perfdig.Error, match="find_page grew") as failure:
        perfdig.diff(BEFORE, AFTER, fail_above=1)
    assert failure.value.status == 3


def test_sorting_by_a_label_gives_it_a_column(tmp_path):
    runs = {("a", 1): BEFORE, ("a", 2): AFTER, ("b", 1): recording("pipe"), ("b", 2): recording("compressed")}
    for (zone, version), path in runs.items():
        profile = perfdig.read(path, symbols_from=LOGSTAT)
        profile.export(tmp_path / "fleet", append=True, label={"zone": zone, "version": version})
    changes = perfdig.diff(tmp_path / "fleet/version=1", tmp_path / "fleet/version=2", sort=["zone", "symbol"])
    assert changes.filter(zone="a", verdict="slower")["symbol"].to_list() == ["find_page"]
    assert changes.filter(zone="b")["before"].sum() == sum(period for _, _, period, _ in perf_samples("pipe"))


def test_profiles_keep_their_own_parts_of_a_dataset(tmp_path):
    for version, path in enumerate([BEFORE, AFTER, recording("pipe")]):
        label = {"version": version, "branch": f"try/{version}", "zone": "a"}
        perfdig.read(path, symbols_from=LOGSTAT).export(tmp_path, "dataset", append=True, label=label)
    before, after = (perfdig.read(tmp_path, where=where) for where in ({"version!": [1, 2]}, "version=1"))
    for options in ({}, {"where": "zone=a"}):
        changes = perfdig.diff(before, after, **options)
        assert changes.filter(verdict="slower")["symbol"].to_list() == ["find_page"]
    with pytest.raises(perfdig.UsageError, match="with a slash"):
        perfdig.diff(perfdig.read(tmp_path, where="branch=try/0"), after, where="zone=a")


def test_counts_are_compared_too(tmp_path):
    path = tmp_path / "stat.data"
    if shutil.which("perf"):
        subprocess.run(["perf", "stat", "record", "-e", "task-clock:u", "-o", path, "true"], capture_output=True)
    if not path.exists() or not path.stat().st_size:
        pytest.skip("perf cannot count here")
    with pytest.warns(perfdig.Note, match="one run"):
        changes = perfdig.diff(path, path)
    assert changes.filter(event="time elapsed")["change_percent"].to_list() == [0]
