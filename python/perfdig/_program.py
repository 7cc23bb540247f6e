"""Finds and runs the `perfdig` program, and turns what it says into exceptions and warnings."""

from __future__ import annotations

import functools
import importlib.metadata
import inspect
import itertools
import os
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO

StrPath = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
_NAME = "perfdig.exe" if os.name == "nt" else "perfdig"
_WRONG_USAGE = 2
_REGRESSION = 3
# Time for the program to remove its unfinished files, once it is asked to end.
_GRACE_SECONDS = 5


class Error(Exception):
    """The program failed. The text is its own message, and `status` its exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class UsageError(Error, ValueError):
    """An option is unknown, has a wrong value, or does not go with another."""


class Note(UserWarning):
    """Something to know about a result, such as lost samples or code with no names."""


# Tracebacks and warning filters show the names that users can import.
Error.__module__ = UsageError.__module__ = Note.__module__ = "perfdig"


@functools.cache
def _installed_with_package() -> Path | None:
    # `pip install --target` moves the program here, without updating the list of installed files.
    candidates = [_PACKAGE.parent / "bin" / _NAME]
    for distribution in importlib.metadata.distributions(name="perfdig", path=[str(_PACKAGE.parent)]):
        candidates += [Path(file.locate()) for file in distribution.files or [] if file.name == _NAME]
    return next((path.resolve() for path in candidates if path.is_file()), None)


def program() -> Path:
    """The `perfdig` program: that in `PERFDIG_PROGRAM`, else the one installed with this package, else on `PATH`."""
    found = os.environ.get("PERFDIG_PROGRAM") or _installed_with_package() or shutil.which(_NAME)
    if not found:
        raise Error("the perfdig program is not installed; put it on PATH, or name it in PERFDIG_PROGRAM")
    return Path(found).absolute()


def run(*arguments: StrPath) -> str:
    """Runs any command, as in `run("sched", "latency", "-i", path)`, and returns what it printed."""
    return execute(arguments).decode(errors="replace")


def execute(arguments: Sequence[StrPath], into: IO[bytes] | None = None, told: set[str] | None = None) -> bytes:
    """Runs the program and returns its output, unless that goes `into` a file.

    Notes become warnings, except those that are in `told`, to which they are added.
    """
    path = program()
    try:
        child = subprocess.Popen(
            [path, *arguments], stdin=subprocess.DEVNULL, stdout=into or subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as cause:
        raise Error(f"cannot run {path}: {cause.strerror}") from cause
    with child:
        try:
            output, said = child.communicate()
        except BaseException:
            _end(child)
            raise
    lines = said.decode(errors="replace").split("\n")
    notes = [line.removeprefix("note: ") for line in lines if line.startswith("note: ")]
    if child.returncode == _REGRESSION:
        # To the program this is a result and no error, so its notes say what grew.
        raise Error("\n".join(notes) or "the regression is above the limit", _REGRESSION)
    _warn(notes, set() if told is None else told)
    if child.returncode != 0:
        raise _failure(child.returncode, [line for line in lines if not line.startswith("note: ")])
    return output or b""


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _warn(notes: list[str], told: set[str]) -> None:
    # A warning names the line that called this package, however deep the call went.
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for note in notes:
        if note not in told:
            warnings.warn(note, Note, stacklevel=level)
            told.add(note)


def _failure(status: int, lines: list[str]) -> Error:
    # What follows is advice for someone who typed a command.
    told = itertools.takewhile(lambda line: not line.startswith(("Usage:", "For more information")), lines)
    message = "\n".join(line.removeprefix("error: ") for line in told if line.strip())
    if status < 0:
        message = f"{message}\nperfdig was ended by signal {-status}".lstrip()
    return (UsageError if status == _WRONG_USAGE else Error)(message or f"perfdig ended with status {status}", status)
