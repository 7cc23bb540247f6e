"""Turns keyword arguments into the program's flags. The program checks them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, TypedDict

from ._program import StrPath, UsageError, execute

Names = str | Iterable[str]
Numbers = int | str | Iterable[int]


class Options(TypedDict, total=False):
    """The filters and the places of symbols that all commands share. Each is the flag of the same name."""

    symbols_from: StrPath | Iterable[StrPath] | None
    symfs: StrPath | None
    kallsyms: StrPath | None
    vmlinux: StrPath | None
    guestkallsyms: StrPath | None
    guestvmlinux: StrPath | None
    buildid_dir: StrPath | None
    debuginfod: bool | str | None
    unnamed: Literal["function", "address"] | None
    where: Names | Mapping[str, object] | None
    event: Names | None
    comms: Names | None
    dsos: Names | None
    symbols: Names | None
    pid: Numbers | None
    tid: Numbers | None
    cpu: Numbers | None
    time: str | tuple[float | str | None, float | str | None] | None
    filter: str | None
    focus: Names | None
    ignore: Names | None
    hide_unresolved: bool
    guest: bool
    inline: bool
    jobs: int | None


_PATHS = {"symbols_from", "symfs", "kallsyms", "vmlinux", "guestkallsyms", "guestvmlinux", "buildid_dir", "with_"}
_NAME_LISTS = {"comms", "dsos", "symbols"}
# These take one item a flag. Other lists are joined with commas.
_REPEATED = {"symbols_from", "event", "where", "label", "source_map", *_NAME_LISTS}
# To these, a comma means something else. They join a list's items with an operator of their own.
_EXPRESSIONS = {"focus": "|", "ignore": "|", "filter": " && "}
# For these, `False` is a flag of its own.
_NEGATED = {"inline", "children", "group", "branch_stack"}
# The package reads the program's output, so it chooses the form and the place.
_RESERVED = {"input", "output", "format", "help", "stdio", "tui"}


def absolute(path: StrPath) -> str:
    """`path` in a form that outlasts `os.chdir`, and that is not taken for a flag or for standard input."""
    return str(Path(os.path.expanduser(os.fsdecode(path))).absolute())


def _items(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return [f"{key}={','.join(map(str, _items(item)))}" for key, item in value.items()]
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike) else [value]


def _text(name: str, item: object) -> str:
    if name == "time" and isinstance(item, float):
        # The program takes nothing finer than nanoseconds, and no exponent.
        return f"{item:.9f}"
    if not isinstance(item, str | bytes | os.PathLike):
        return "" if item is None else str(item)
    text = os.fsdecode(item)
    if name in _NAME_LISTS and text.startswith("file://"):
        return "file://" + absolute(text.removeprefix("file://"))
    return absolute(text) if name in _PATHS else text


def settle(options: Mapping[str, object]) -> dict[str, bool | list[str]]:
    """Gives each option as a switch or a list of texts, which mean the same in any working folder."""
    settled: dict[str, bool | list[str]] = {}
    for name, value in options.items():
        if name in _RESERVED:
            raise UsageError(f"`{name}` is not an option here; perfdig.run() takes any command line", 2)
        if isinstance(value, bool):
            settled[name] = value
        elif value is not None:
            settled[name] = [_text(name, item) for item in _items(value)]
            # With no flag, the program would keep every sample.
            if not settled[name] and name not in ("symbols_from", "label"):
                raise UsageError(f"`{name}` is empty; pass None to leave it out", 2)
    return settled


def _joined(name: str, texts: list[str]) -> str:
    if name in _EXPRESSIONS and len(texts) > 1:
        return _EXPRESSIONS[name].join(f"({text})" for text in texts)
    # To the program, 10%,60% is two ranges that both begin at the start.
    if name == "time" and len(texts) == 2 and any(texts) and all(re.fullmatch(r"([\d.]+%)?", end) for end in texts):
        return f"{texts[0] or '0%'}-{texts[1] or '100%'}"
    return ",".join(texts)


@functools.cache
def _switches(command: str) -> set[str]:
    """The long flags of `command` that need no value."""
    text = execute([command, "--help"]).decode()
    return set(re.findall(r"^ +(?:-\w, )?--([\w-]+)(?![\w-]| <)", text, re.MULTILINE))


def _turned_off(command: str, flag: str) -> list[str]:
    """Most switches are off when they are left out, so the program would not see a misspelled one."""
    if f"no-{flag}" in _switches(command):
        return [f"--no-{flag}"]
    if flag not in _switches(command):
        raise UsageError(f"`perfdig {command}` has no switch --{flag} to turn off", 2)
    return []


def flags(command: str, options: Mapping[str, object]) -> list[str]:
    """The flags of `command` for `options`. Values are joined to their flags, so that they may start with a dash."""
    words = []
    for name, value in settle(options).items():
        # `with_` stands for `with`, which Python keeps for itself.
        flag = name.rstrip("_").replace("_", "-")
        if isinstance(value, list):
            words += [f"--{flag}={text}" for text in (value if name in _REPEATED else [_joined(name, value)])]
        elif not value:
            words += [f"--no-{flag}"] if name in _NEGATED else _turned_off(command, flag)
        # Inline frames are the default, and `diff` has no flag that asks for them.
        elif name != "inline":
            words.append(f"--{flag}")
    return words
