#!/usr/bin/env python3
"""Builds program.c for each target, steps through it under qemu-user, and keeps a stack dump of every instruction.

Usage: capture.py [TARGET...]. Needs Debian's qemu-user, lld, zstd, libc6-i386-cross and, for each triple
below, gcc-TRIPLE.

TARGET/dumps.txt.zst has one item a line, with numbers in hexadecimal:
    kernel ARCH ABI MASK         the kernel's architecture, and the registers as perf would record them
    map START END OFFSET ID FILE
    sample PC REGISTER,... STACK
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

HERE = Path(__file__).resolve().parent
LIBRARY_ADDRESS = 0x2000_0000


@dataclass(frozen=True)
class Target:
    triple: str
    qemu: str
    kernel: str
    registers: dict[int, int]  # gdb's number for each of perf's
    pc: int
    sp: int
    flags: str = ""
    link_flags: str = ""
    word: int = 8
    order: Literal["little", "big"] = "little"


def same(count: int) -> dict[int, int]:
    return {number: number for number in range(count)}


X86_64 = Target(
    "x86_64-linux-gnu",
    "x86_64",
    "x86_64",
    same(8) | {8: 16, 9: 17, 10: 18, 11: 19} | {16 + n: 8 + n for n in range(8)},
    pc=8,
    sp=7,
)
ARM = Target("arm-linux-gnueabihf", "arm", "armv7l", same(16), pc=15, sp=13, word=4)
EXIDX = "-fno-asynchronous-unwind-tables -funwind-tables"
DEBUG_FRAME = "-fno-asynchronous-unwind-tables -fno-unwind-tables -g1 -gz"
TARGETS = {
    "x86_64": X86_64,
    "x86_64-lld-debug-frame": replace(X86_64, flags=DEBUG_FRAME, link_flags="-fuse-ld=lld"),
    "i386": Target(
        "x86_64-linux-gnu",
        "i386",
        "i686",
        dict(enumerate([0, 3, 1, 2, 6, 7, 5, 4, *range(8, 16)])),
        pc=8,
        sp=7,
        flags="-m32",
        link_flags="-Wl,--no-eh-frame-hdr",
        word=4,
    ),
    "aarch64": Target(
        "aarch64-linux-gnu", "aarch64", "aarch64", same(33), pc=32, sp=31, flags="-mbranch-protection=pac-ret"
    ),
    "arm": replace(ARM, flags=f"-marm {EXIDX}"),
    "thumb": replace(ARM, flags=f"-mthumb {EXIDX}"),
    "thumb-debug-frame": replace(ARM, flags=f"-mthumb {DEBUG_FRAME}"),
    "s390x": Target(
        "s390x-linux-gnu",
        "s390x",
        "s390x",
        {n: 2 + n for n in range(16)} | {16 + n: 35 + n for n in range(16)} | {32: 0, 33: 1},
        pc=33,
        sp=15,
        order="big",
    ),
    "riscv64": Target("riscv64-linux-gnu", "riscv64", "riscv64", same(32) | {0: 32}, pc=0, sp=2),
    "ppc64le": Target(
        "powerpc64le-linux-gnu",
        "ppc64le",
        "ppc64le",
        dict.fromkeys(range(43), 0) | same(32) | {32: 64, 33: 65, 35: 68, 36: 67},
        pc=32,
        sp=1,
    ),
}


def build(target: Target, folder: Path, scratch: Path) -> None:
    def gcc(arguments: str) -> None:
        common = "-O2 -ffreestanding -nostdlib -fno-stack-protector -fasynchronous-unwind-tables"
        common += f" -ffile-prefix-map={HERE}=."
        subprocess.run([f"{target.triple}-gcc", *f"{common} {target.flags} {arguments}".split()], cwd=HERE, check=True)

    link = f"-Wl,--build-id,-z,lazy,-z,max-page-size=4096,-z,noseparate-code,-z,norelro {target.link_flags}"
    if target.qemu == "arm":  # The tables name these routines, which only exceptions call.
        link += "".join(f" -Wl,--defsym=__aeabi_unwind_cpp_pr{number}=0" for number in (0, 1))
    base = "--image-base" if "lld" in link else "-Ttext-segment"
    gcc(f"-DNAME=library_entry -fPIC -shared library.c {link} -Wl,{base}={LIBRARY_ADDRESS:#x} -o {folder}/libcall.so")
    gcc(
        "-DNAME=untabled -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer "
        f"-c library.c -o {scratch}/untabled.o"
    )
    gcc(f"-fno-pie -no-pie program.c {scratch}/untabled.o {link} -L{folder} -lcall -o {folder}/program")


def describe(file: Path) -> tuple[int, range, str]:
    """Its entry point, the addresses of its code, and its `map` line."""
    text = subprocess.check_output(["readelf", "-W", "-l", "-n", file], text=True)
    entry, build_id = re.findall(r"Entry point (\w+)", text)[0], re.findall(r"Build ID: (\w+)", text)[0]
    offset, start, size = (int(field, 16) for field in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", text)[0])
    first, end = start & ~0xFFF, (start + size + 0xFFF) & ~0xFFF
    return int(entry, 16) & ~1, range(first, end), f"map {first:x} {end:x} {offset & ~0xFFF:x} {build_id} {file.name}"


class Debugger:
    """As much of gdb's remote protocol as stepping needs."""

    def __init__(self, path: Path, target: Target) -> None:
        while not path.exists():
            time.sleep(0.05)
        self.target, self.connection = target, socket.socket(socket.AF_UNIX)
        self.connection.connect(str(path))
        self.ask("qXfer:features:read:target.xml:0,100")  # QEMU gives single registers only after this.

    def ask(self, packet: str) -> str:
        self.connection.sendall(f"+${packet}#{sum(packet.encode()) % 256:02x}".encode())
        reply = b""
        while not (found := re.search(rb"\$(.*)#..", reply, re.DOTALL)):
            reply += self.connection.recv(1 << 16) or sys.exit("QEMU has stopped")
        return found[1].decode()

    def register(self, number: int) -> int:
        return int.from_bytes(bytes.fromhex(self.ask(f"p{self.target.registers[number]:x}")), self.target.order)

    def memory(self, start: int, end: int) -> str:
        return "".join(self.ask(f"m{at:x},{min(1024, end - at):x}") for at in range(start, end, 1024))


def samples(debugger: Debugger, entry: int, code: list[range]) -> Iterator[str]:
    target = debugger.target
    for packet in (f"Z0,{entry:x},4", "c", f"z0,{entry:x},4"):
        stop = debugger.ask(packet)
    top = debugger.register(target.sp)
    for at in range(top - 16384, top, 1024):  # The dynamic linker has left paths there.
        debugger.ask(f"M{at:x},400:{'00' * 1024}")
    while not stop.startswith(("W", "X")):
        pc = debugger.register(target.pc)
        if any(pc in addresses for addresses in code):
            registers = ",".join(f"{debugger.register(number):x}" for number in sorted(target.registers))
            yield f"sample {pc:x} {registers} {debugger.memory(debugger.register(target.sp), top + 8)}"
        is_signal = stop.startswith("T") and stop[1:3] != "05"
        stop = debugger.ask(f"vCont;S{stop[1:3]}" if is_signal else "s")
    assert stop == "W00", stop


def capture(name: str, target: Target, scratch: Path) -> None:
    folder = HERE / name
    folder.mkdir(exist_ok=True)
    build(target, folder, scratch)
    entry, program, program_map = describe(folder / "program")
    _, library, library_map = describe(folder / "libcall.so")
    root = {"x86_64": "/", "i386": "/usr/i686-linux-gnu"}.get(target.qemu, f"/usr/{target.triple}")
    command = [f"/usr/bin/qemu-{target.qemu}", "-L", root, "-g", str(scratch / "gdb"), "./program"]
    with subprocess.Popen(command, cwd=folder, env={"LD_LIBRARY_PATH": "."}) as qemu:
        try:
            lines = list(samples(Debugger(scratch / "gdb", target), entry, [program, library]))
        finally:
            qemu.kill()
    assert any(int(line.split()[1], 16) in library for line in lines), "the library was loaded elsewhere"
    kernel = f"kernel {target.kernel} {target.word // 4} {sum(1 << number for number in target.registers):x}"
    text = "\n".join([kernel, program_map, library_map, *lines, ""])
    subprocess.run(["zstd", "-19qf", "-o", folder / "dumps.txt.zst"], input=text.encode(), check=True)
    for file in ("program", "libcall.so"):
        (folder / file).chmod(0o644)
    print(f"{name}: {len(lines)} dumps")


if __name__ == "__main__":
    for target_name in sys.argv[1:] or TARGETS:
        with tempfile.TemporaryDirectory() as temporary:
            capture(target_name, TARGETS[target_name], Path(temporary))
