"""Running the program: finding it, paths, failures, notes, missing libraries and Ctrl+C."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from perf_answers import BEFORE, LOGSTAT, perf_counts, recording

import perfdig

PATIENCE_SECONDS = 120


def test_a_missing_file_fails_at_once_with_the_commands_message(tmp_path):
    said = subprocess.run([perfdig.program(), "info", "-i", tmp_path / "absent"], capture_output=True, text=True).stderr
    with pytest.raises(perfdig.Error) as failure:
        perfdig.read(tmp_path / "absent")
    assert (f"error: {failure.value}\n", failure.value.status) == (said, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: perfdig.read(BEFORE, symbol_from="x"), "--symbols-from"),
        (lambda: perfdig.read(BEFORE, time="soon"), "soon"),
        (lambda: perfdig.read(BEFORE, comms=[]), "`comms` is empty"),
        (lambda: perfdig.read(BEFORE, comms=False), "no switch --comms"),
        (lambda: perfdig.read(BEFORE).report(child=False), "no switch --child"),
        (lambda: perfdig.read(BEFORE).report("colour"), "colour"),
        (lambda: perfdig.read(BEFORE).report(format="text"), "`format` is not an option"),
        (lambda: perfdig.read(BEFORE).query("SELEC 1"), "SELEC"),
        (lambda: perfdig.read(BEFORE).export(BEFORE, "folded"), "is the input"),
    ],
)
def test_wrong_usage_is_named(call, message):
    with pytest.raises(perfdig.UsageError, match=message) as failure:
        call()
    assert "Usage:" not in str(failure.value)


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PERFDIG_PROGRAM", str(tmp_path / "absent"))
    with pytest.raises(perfdig.Error, match="cannot run .*absent"):
        perfdig.read(BEFORE)
    monkeypatch.delenv("PERFDIG_PROGRAM")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(perfdig.Error, match="put it on PATH"):
        perfdig.read(BEFORE)


def test_a_note_is_one_warning_at_the_callers_line():
    with pytest.warns(perfdig.Note, match="no function name") as warned:
        profile = perfdig.read(recording("pipe"))
        profile.to_arrow()
        profile.report()
    assert [warning.filename for warning in warned] == [__file__]


@pytest.mark.parametrize("name", ["-", "--help", "a b=c,d;$(e)'\n", "données", os.fsdecode(b"\xff.data")])
def test_odd_relative_names_work_and_outlast_chdir(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(recording("pipe"), name)
    shutil.copy(LOGSTAT, f"{name}.elf")
    (tmp_path / "wanted").write_text("\n".join(perf_counts("pipe")))
    profile = perfdig.read(name, symbols_from=f"{name}.elf", symbols="file://wanted")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    assert Counter(profile.samples["symbol"]) == perf_counts("pipe")
    profile.export(name, "folded")
    assert os.listdir() == [name]
    assert "merge" in perfdig.diff(name, name)["symbol"]


def test_a_recording_that_was_replaced_is_not_mixed_with_the_old_one(tmp_path):
    path = shutil.copy(BEFORE, tmp_path)
    profile = perfdig.read(path)
    shutil.copy(recording("pipe"), path)
    for call in (profile.report, lambda: perfdig.diff(profile, path)):
        with pytest.raises(perfdig.Error, match="has changed since"):
            call()


def test_a_folder_of_threads_that_was_recorded_again_is_not_mixed_either(tmp_path):
    path = shutil.copytree(recording("threads"), tmp_path / "perf.data")
    profile = perfdig.read(path)
    os.utime(path / "data", (0, 0))
    with pytest.raises(perfdig.Error, match="has changed since"):
        profile.report()


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(perfdig.UsageError, match="is a pipe"):
        perfdig.read(tmp_path / "pipe")


@pytest.mark.parametrize(
    ("use", "extra"),
    [
        ("profile.samples", "polars"),
        ("profile.report()", "polars"),
        ("profile.to_pandas()", "pandas"),
        ("profile.to_arrow()", "arrow"),
        ("perfdig.spark", "spark"),
    ],
)
def test_a_missing_library_names_its_extra(use, extra):
    script = f"import perfdig; profile = perfdig.read({str(BEFORE)!r}); print(profile.flamegraph().svg); {use}"
    # With -S, Python sees no installed package.
    outcome = subprocess.run([sys.executable, "-S", "-c", script], capture_output=True, text=True)
    assert "find_page" in outcome.stdout
    assert outcome.stderr.endswith(f"pip install 'perfdig[{extra}]'\n")


# A terminal signals the whole process group, and some notebook servers only the kernel.
@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_ends_the_program_and_leaves_no_files(send, tmp_path):
    pipe, scratch = tmp_path / "pipe", tmp_path / "scratch"
    os.mkfifo(pipe)
    scratch.mkdir()
    script = f"import perfdig; perfdig.run('query', '-i', {str(pipe)!r}, 'SELECT * FROM samples')"
    # A shell starts background jobs with this signal ignored.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {script}"
    environment = {**os.environ, "TMPDIR": str(scratch)}
    python = subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    # The program waits for the end of the pipe, with a copy of it under way.
    with pipe.open("wb"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not list(scratch.glob("*/*")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        send(python.pid, signal.SIGINT)
        assert python.communicate(timeout=PATIENCE_SECONDS)[1].endswith("KeyboardInterrupt\n")
        with pytest.raises(ProcessLookupError):
            os.killpg(python.pid, 0)
    assert list(scratch.iterdir()) == []


def test_loaded_tables_have_no_files_to_leave(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    profile = perfdig.read(BEFORE)
    held = [profile.samples, profile.stacks]
    assert "find_page" in perfdig.diff_flamegraph(profile, profile).svg
    assert list(tmp_path.iterdir()) == []
    assert all(frame.height for frame in held)
