"""What perf printed for the recordings in `testdata/recordings`."""

import re
from pathlib import Path

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"
LOGSTAT = TESTDATA / "demo/logstat"
BEFORE, AFTER = TESTDATA / "demo/perf.data", TESTDATA / "demo/slower/perf.data"


def recording(name: str) -> Path:
    return TESTDATA / f"recordings/{name}.data"


def perf_report(name: str) -> dict[str, tuple[float, int]]:
    """Each function's percentage and samples."""
    rows = re.findall(r"([\d.]+)% +(\d+) .*\[\.\] (\w+)", recording(name).with_suffix(".report.txt").read_text())
    return {symbol: (float(percent), int(samples)) for percent, samples, symbol in rows}


def perf_counts(name: str) -> dict[str, int]:
    return {symbol: samples for symbol, (_, samples) in perf_report(name).items()}


def perf_script(name: str) -> str:
    return recording(name).with_suffix(".script.txt").read_text()


def perf_samples(name: str) -> list[tuple[int, int, int, list[str]]]:
    """Each sample's thread, time in microseconds, period and stack."""
    samples = []
    for text in perf_script(name).strip().split("\n\n"):
        _, tid, time, period = text.split()[:4]
        samples.append((int(tid), int(time.strip(":").replace(".", "")), int(period), re.findall(r" (\w+)\+0x", text)))
    return samples
