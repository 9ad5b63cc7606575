import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import hone
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif("threads=1," in hone.lookup("matmul M=1 N=1 K=1")["target"], reason="it needs two CPUs")


def printed(program: str, **variables: str) -> str:
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **variables}
    words = [sys.executable, "-c", program]
    return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout.strip()


def test_a_kernel_keeps_the_source_that_it_was_compiled_from(tmp_path, monkeypatch):
    source = tmp_path / "k.hone"
    source.write_text("kernel k(x: f32[N]) -> (y: f32[N]) { y[n] = 2 * x[n] }")
    kernel = hone.compile("k.hone")
    source.write_text("kernel k(x: f32[M]) -> (y: f32[M]) { y[m] = 3 * x[m] }")
    assert kernel(np.ones(1, np.float32)).tolist() == [2]
    assert hone.compile("k.hone")(np.ones(1, np.float32)).tolist() == [3]
    source.unlink()
    monkeypatch.chdir("/")
    assert kernel(np.ones(2, np.float32)).tolist() == [2, 2]


@pytest.mark.parametrize(
    "work",
    [
        "kernel(x)",
        "kernel(Slow())",
        "hone.compile('softmax M=4 N=9')",
        "hone.lookup('softmax M=4 N=9')",
        f"hone.compile('{EXAMPLES}/own_source/axpy.json')",
    ],
)
def test_the_program_ends_cleanly_while_a_daemon_thread_works(work):
    program = f"""if True:
        import threading, time, hone, numpy
        kernel, x, begun = hone.compile("softmax"), numpy.ones((64, 64)), threading.Event()
        class Slow:
            def __dlpack__(self):
                time.sleep(0.001)
                return x.__dlpack__()
        def serve():
            while True:
                {work}
                begun.set()
        threading.Thread(target=serve, daemon=True).start()
        print(begun.wait(60))"""
    assert printed(program) == "True"


TARGETS = """
import hone
workload = "transpose M=2 N=2"
print(hone.lookup(workload)["target"], len(os.sched_getaffinity(0)))
"""


@needs_two_cpus
def test_under_openmps_binding_tuning_and_lookups_are_for_every_cpu():
    if not ctypes.util.find_library("gomp"):
        pytest.skip("it needs libgomp")
    tunes = "hone.tune(workload, trials=1); print(hone.lookup(workload)['match'], len(os.sched_getaffinity(0)))"
    target = hone.lookup("transpose M=2 N=2")["target"]
    program = f"import ctypes, os; ctypes.CDLL('libgomp.so.1'){TARGETS}{tunes}"
    assert printed(program, OMP_PROC_BIND="true") == f"{target} 1\nexact 1"


@needs_two_cpus
def test_a_limit_on_the_whole_process_is_obeyed():
    assert ",threads=1," in printed(f"import os; os.sched_setaffinity(0, [{CPUS[-1]}]){TARGETS}", OMP_PROC_BIND="true")
