import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import hone
import numpy as np
import pytest
from hone import _program

ROOT = Path(__file__).parents[2]


def test_tune_lookup_trials_and_compile_share_the_default_database():
    x = np.ones((8, 40), np.float32)
    workload = hone.infer("softmax", x)
    assert hone.lookup(workload)["match"] == "default"
    [row] = hone.tune(workload, trials=3)
    assert row["trials"] == 3
    assert hone.lookup("softmax", M=8, N=40)["schedule"] == row["schedule"]
    assert [trial["outcome"] for trial in hone.trials(workload)].count("measured") == 3
    kernel = hone.compile("softmax")
    kernel(x)
    assert kernel.descriptions[0]["match"] == "exact"


def test_errors_carry_the_message():
    with pytest.raises(hone.Error, match="did you mean 'matmul'"):
        hone.tune("matmol", M=1)
    with pytest.raises(hone.Error, match="absent.db does not exist"):
        hone.compile("matmul", db="absent.db")


def test_ctrl_c_stops_a_tune_and_keeps_its_trials():
    workload = "matmul M=64 N=64 K=64"
    script = f"import hone, signal; signal.signal(2, signal.default_int_handler); hone.tune('{workload}', trials=10**6)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (os.path.exists("hone.db") and os.path.getsize("hone.db") and hone.trials(workload)):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert hone.trials(workload)


def test_t4_results_are_valid_against_the_schema():
    jsonschema = pytest.importorskip("jsonschema")
    schema = ROOT.parent / "shared/data/t1/T4_results-schema.json"
    if not schema.exists():
        pytest.skip(f"{schema} is absent")
    _program.run("tune", [str(ROOT / "examples/own_source/axpy.json")], {"t4": "t4.json", "trials": 100})
    results = json.loads(Path("t4.json").read_text())
    jsonschema.validate(results, json.loads(schema.read_text()))
    assert len(results["results"]) == 15


def test_a_problem_takes_its_data_and_reference_from_hdf5_and_numpy_files():
    h5py = pytest.importorskip("h5py")
    problem = json.loads((ROOT / "examples/own_source/axpy.json").read_text())
    kernel = problem["KernelSpecification"]
    kernel["KernelFile"] = str(ROOT / "examples/own_source/axpy.ll")
    x = np.arange(4096.0).reshape(64, 64)
    np.save("y.npy", np.full((64, 64), 3, np.float32))
    with h5py.File("data.h5", "w") as file:
        file["x"], file["answers/y"], file["count"] = x.astype(np.int16), 3 + x / 2, 4096
    kernel["Arguments"][0].update(FillType="BinaryRaw", DataSource="y.npy")
    for argument in (kernel["Arguments"][1], kernel["Arguments"][3]):
        argument.update(FillType="BinaryHDF", DataSource="data.h5")
    kernel["ReferenceArguments"][0].update(FillType="BinaryHDF", DataSource="data.h5:answers/y")
    Path("p.json").write_text(json.dumps(problem))
    assert hone.tune("p.json", trials=2)[0]["failed"] == 0
    Path("p.json").write_text(json.dumps(problem).replace("answers/y", "count"))
    with pytest.raises(hone.Error, match="has 1 elements, but must have 4096"):
        hone.tune("p.json")
