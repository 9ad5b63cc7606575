"""What a schedule that is borrowed from the nearest shape is worth, to production and to a search.

python borrowing.py BUILD FOLDER [TARGET]
"""

import math
import random
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from binding import Hone
from compiler_peers import aligned, sample

SIDE = 512
ROUNDS = 15


def linear(rows: int | str) -> str:
    return f"linear M={rows} N={SIDE} K={SIDE}"


def tune(build: Path, target: str, rows: int | str, database: Path, *options: str) -> None:
    command = [str(build / "hone"), "tune", *linear(rows).split(), "--target", target, "--db", str(database), *options]
    subprocess.run(command, check=True, capture_output=True)


def speeds(build: Path, target: str, rows: int, databases: list[Path | None]) -> list[float]:
    """Under each database, as a share of the speed under the first; timed in turns."""
    generator = np.random.default_rng(0)
    x, w, bias, y = (aligned(shape, generator) for shape in ([rows, SIDE], [SIDE, SIDE], [SIDE], [rows, SIDE]))
    runs = []
    for database in databases:
        hone = Hone(str(build / "libhone.so"), str(database) if database else None, target)
        kernel = hone.compile(linear(rows), [w.ctypes.data, bias.ctypes.data])
        runs.append(partial(hone.bind(kernel, [x.ctypes.data, y.ctypes.data]), 0))
    rounds = [[sample(run) for run in runs] for _ in range(ROUNDS)]
    return [statistics.median(times[0] / times[i] for times in rounds) for i in range(len(runs))]


def main() -> None:
    build, folder = Path(sys.argv[1]), Path(sys.argv[2])
    target = sys.argv[3] if len(sys.argv) > 3 else "cpu"
    folder.mkdir()
    three, own = folder / "three.db", folder / "own.db"
    tune(build, target, "16,128,1024", three, "--budget", "12s")
    chance = random.Random(3)
    others = sorted({round(math.exp(chance.uniform(math.log(4), math.log(2048)))) for _ in range(40)} - {16, 128, 1024})
    others = chance.sample(others, 20)
    tune(build, target, ",".join(map(str, others)), own, "--budget", "50s")
    _, nearest, default = zip(*(speeds(build, target, rows, [own, three, None]) for rows in others), strict=True)
    for name, shares in ("nearest", nearest), ("default", default):
        print(f"{name}: {statistics.geometric_mean(shares):.3f} of the tuned speed, at worst {min(shares):.3f}")

    best = folder / "best.db"
    tune(build, target, 160, best, "--budget", "8s")
    for trials in 1, 3, 9, 27:
        warm, cold = folder / f"warm{trials}.db", folder / f"cold{trials}.db"
        shutil.copy(three, warm)
        for database in warm, cold:
            tune(build, target, 160, database, "--trials", str(trials))
        _, with_start, without = speeds(build, target, 160, [best, warm, cold])
        print(f"M=160 after {trials} trials: {with_start:.3f} of its best from a warm start, {without:.3f} from a cold one")


if __name__ == "__main__":
    main()
