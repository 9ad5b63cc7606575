"""Runs the hone program, which does all that writes to a database."""

import json
import os
import signal
import subprocess
from importlib import metadata
from typing import Any

from ._native import Error, allowed_cpus

INCONCLUSIVE = 3


def _path() -> str:
    beside = os.path.join(os.path.dirname(__file__), "hone")
    if os.path.exists(beside):
        return beside
    return next(str(file.locate()) for file in metadata.files("hone-tuner") or [] if file.name == "hone")


def _start(words: list[str], progress: bool) -> subprocess.Popen[str]:
    """A program gets the CPUs of the thread that starts it. That may be pinned, and kernels run on all the process's."""
    own_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed_cpus())
    try:
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=None if progress else subprocess.PIPE, text=True)
    finally:
        os.sched_setaffinity(0, own_cpus)


def run(command: str, operands: list[str], options: dict[str, Any], progress: bool = False) -> Any:
    """The command's JSON. An option that is None is left out, and one that is a list is repeated."""
    flags = [
        f"--{name}={value}"
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]
    words = [_path(), command, "--json", *flags, "--", *operands]
    with _start(words, progress) as process:
        try:
            output, messages = process.communicate()
        except BaseException:
            # It stores what it has, and ends within two seconds.
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    if process.returncode not in (0, INCONCLUSIVE):
        raise Error((messages or "").partition("hone: ")[2].strip() or f"hone {command} ended with status {process.returncode}")
    return json.loads(output)
