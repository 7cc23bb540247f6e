"""outer -> the native `sorted` -> middle -> inner -> snapshot.so"""

import ctypes


def inner() -> None:
    ctypes.CDLL("./snapshot.so")


def middle(item: int) -> int:
    inner()
    return item


def outer() -> None:
    sorted([1], key=middle)


outer()
