"""Tunes tensor kernels for this machine, and runs them on NumPy, PyTorch and JAX arrays.

A workload is spelled as on the command line, such as "matmul M=64 N=64 K=64". Keyword arguments that a function does not
name are more of its settings, as in M=64 or T="bf16". The database is `db`, or else $HONE_DB, or else hone.db.
"""

import json
import os
from collections.abc import Sequence
from typing import Any

from . import _native
from ._native import Error

__all__ = ["Error", "Kernel", "compile", "extract", "infer", "link", "lookup", "trials", "tune"]

_Path = str | os.PathLike[str]
_Setting = int | float | str
_linked: list[str] = []


class Kernel(_native.Kernel):
    """Call it with the inputs that are not const, then the outputs; or with only those inputs, to get new outputs."""

    @property
    def descriptions(self) -> list[dict[str, Any]]:
        """For each set of sizes that it has been compiled for, what `lookup` gives."""
        return [json.loads(text) for text in self._descriptions()]


def _text(workload: _Path, settings: dict[str, _Setting]) -> str:
    def quoted(word: str) -> str:
        return "'" + word.replace("'", "'\"'\"'") + "'"

    first = workload if isinstance(workload, str) and not os.path.isfile(workload) else quoted(os.fspath(workload))
    return " ".join([first, *(quoted(f"{name}={value}") for name, value in settings.items())])


def _operands(workload: _Path, settings: dict[str, _Setting]) -> list[str]:
    return [os.fspath(workload), *(f"{name}={value}" for name, value in settings.items())]


def _databases(db: _Path | None, bases: Sequence[_Path]) -> list[str]:
    own = db or os.environ.get("HONE_DB") or (os.path.exists("hone.db") and "hone.db")
    return [os.fspath(path) for path in [own, *(bases or [os.environ.get("HONE_BASE_DB", "")])] if path]


def compile(
    workload: _Path,
    *,
    constants: Sequence[Any] = (),
    target: str = "cpu",
    db: _Path | None = None,
    bases: Sequence[_Path] = (),
    **settings: _Setting,
) -> Kernel:
    """Compiles the best known schedule; it never tunes. `constants` are the const inputs, which are copied.

    Sizes that are left out are taken from the arrays of each call, and each new set of them is compiled once,
    from the source as it is now.
    """
    if not isinstance(constants, list | tuple):
        raise TypeError("constants must be a list of arrays")
    return Kernel(_text(workload, settings), target, _databases(db, bases), tuple(constants))


def lookup(
    workload: _Path, *, target: str = "cpu", db: _Path | None = None, bases: Sequence[_Path] = (), **settings: _Setting
) -> dict[str, Any]:
    """What `compile` would use and why, as `hone lookup --json` gives it."""
    return dict(json.loads(_native.lookup(_text(workload, settings), target, _databases(db, bases))))


def infer(workload: _Path, *arrays: Any, constants: Sequence[Any] = (), **settings: _Setting) -> str:
    """The workload that a call with these arrays runs, for `tune` and `lookup`."""
    text = _text(workload, settings)
    return _native.infer(text, tuple(constants), arrays) or text


def link(library: _Path) -> None:
    """Lets your own source call a shared library, in `compile` and in `tune`."""
    path = os.path.abspath(library) if os.path.isfile(library) else os.fspath(library)
    _native.link(path)
    _linked.append(path)


def _run(command: str, operands: list[str], options: dict[str, Any], progress: bool = False) -> Any:
    # What it imports would take longer than all the rest.
    from . import _program

    return _program.run(command, operands, options, progress)


def tune(
    workload: _Path,
    *,
    budget: float | str | None = None,
    trials: int | None = None,
    target: str = "cpu",
    db: _Path | None = None,
    bases: Sequence[_Path] = (),
    seed: int | None = None,
    strategy: str | None = None,
    job: str | None = None,
    progress: bool = False,
    **settings: _Setting,
) -> list[dict[str, Any]]:
    """Tunes a workload or a suite, and returns a row for each workload. `budget` is in seconds, or such as "5m".

    Ctrl-C stops it, with the trials so far stored, and raises KeyboardInterrupt.
    """
    options = dict(budget=budget, trials=trials, target=target, db=db, seed=seed, strategy=strategy, job=job)
    return list(_run("tune", _operands(workload, settings), {**options, "base": [*bases], "link": _linked}, progress)["results"])


def trials(workload: _Path, *, target: str = "cpu", db: _Path | None = None, **settings: _Setting) -> list[dict[str, Any]]:
    """A row for each candidate that has been tried, the oldest first."""
    return list(_run("trials", _operands(workload, settings), {"target": target, "db": db})["trials"])


def extract(model: _Path, suite: _Path | None = None, **sizes: _Setting) -> dict[str, Any]:
    """The workloads of an ONNX model or a benchdnn file, and what was left out. It writes them to `suite`, if given."""
    return dict(_run("extract", _operands(model, sizes), {"output": suite}))
