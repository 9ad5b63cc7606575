"""hone's production API through ctypes, for benchmarks whose peers live in Python."""

import ctypes
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


class Hone:
    """A database, opened with libhone.so; with none, the default schedules."""

    def __init__(self, library: str, database: str | None, target: str) -> None:
        self._api = ctypes.CDLL(library)
        self._api.hone_last_error.restype = ctypes.c_char_p
        self._api.hone_describe.restype = ctypes.c_char_p
        self._target = target.encode()
        self._library = ctypes.c_void_p()
        self._check(self._api.hone_open(database.encode() if database else None, ctypes.byref(self._library)))

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self._api.hone_last_error().decode())

    def compile(self, workload: str, constants: Sequence[int]) -> ctypes.c_void_p:
        """`constants` are the host addresses of the const inputs."""
        kernel = ctypes.c_void_p()
        pointers = (ctypes.c_void_p * len(constants))(*constants)
        self._check(self._api.hone_compile(self._library, workload.encode(), self._target, pointers, ctypes.byref(kernel)))
        return kernel

    def describe(self, kernel: ctypes.c_void_p) -> Any:
        return json.loads(self._api.hone_describe(kernel))

    def bind(self, kernel: ctypes.c_void_p, arguments: Sequence[int]) -> Callable[[int], None]:
        """Returns a function of a stream, or 0, that runs the kernel on these addresses."""
        pointers = (ctypes.c_void_p * len(arguments))(*arguments)
        run = self._api.hone_run
        return lambda stream: self._check(run(kernel, pointers, ctypes.c_void_p(stream)))


def settings_of(workload: str) -> dict[str, str]:
    return dict(word.split("=") for word in workload.split()[1:])


def workloads(suite: Path) -> list[str]:
    return [line.split("#")[0].strip() for line in suite.read_text().splitlines() if line.split("#")[0].strip()]
