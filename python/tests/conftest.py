"""Has the tests, and the processes that they start, use this checkout's package and program."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ.setdefault("PERFDIG_PROGRAM", str(ROOT / "target/release/perfdig"))
for setting in ("PERFDIG_SYMBOLS", "PERFDIG_UNNAMED", "DEBUGINFOD_URLS"):
    os.environ.pop(setting, None)


@pytest.fixture(scope="session")
def testdata() -> Path:
    return ROOT / "testdata"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
