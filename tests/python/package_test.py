import copy
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hone
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(hone.__file__).parent / "bin"
GEMM = "gemm m=6 n=5 k=7 epilogue=bias+add"


def numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


@pytest.fixture(scope="module")
def layer():
    return hone.Snapshot().load(GEMM).pack(numbers(7, 5), numbers(5))


def expected(x, residual):
    return x @ numbers(7, 5) + numbers(5) + residual


def test_a_layer_writes_into_the_callers_array_or_a_new_one(layer):
    x, residual, out = numbers(6, 7), numbers(6, 5), np.zeros((1, 6, 5), np.float32)
    x.flags.writeable = False
    assert layer(x, residual, out=out) is out
    np.testing.assert_array_equal(out[0], expected(x, residual))
    np.testing.assert_array_equal(layer(x, residual), out[0])
    assert [spec.role for spec in layer.kernel.inputs] == ["input", "residual"]
    assert layer.kernel.outputs == (hone.TensorSpec(role="output", dtype="float32", shape=(6, 5)),)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (numbers(6, 7).astype(np.float64), "input is float64, but must be float32"),
        (numbers(6, 7).astype(">f4"), "input cannot be used"),
        (numbers(7, 6), "input has the shape 7x6, but must be 6x7"),
        (numbers(7, 6).T, "input must be dense"),
        (numbers(6, 7)[::-1], "input must be dense"),
        (numbers(6, 7).tolist(), "a list is not an array"),
    ],
)
def test_a_wrong_input_is_named(layer, x, message):
    with pytest.raises(hone.BadInputError, match=message):
        layer(x, numbers(6, 5))


def test_a_wrong_output_is_left_alone(layer):
    x, residual = numbers(6, 7), numbers(6, 5)
    with pytest.raises(ValueError, match="output overlaps residual"):
        layer(x, residual, out=residual)
    with pytest.raises(ValueError, match="read-only"):
        layer(x, residual, out=np.frombuffer(bytes(120), np.float32).reshape(6, 5))
    with pytest.raises(ValueError, match=r"takes \[input, residual\] here, but 1 were"):
        layer(x)
    np.testing.assert_array_equal(residual, numbers(6, 5))


def test_threads_share_a_layer(layer):
    def run(offset):
        x = numbers(6, 7) + offset
        return np.array_equal(layer(x, numbers(6, 5)), expected(x, numbers(6, 5)))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(200)))
    assert copy.deepcopy(layer) is layer
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(layer)


def test_scales_and_zero_points_may_be_plain_numbers():
    kernel = hone.Snapshot().load("gemm m=1 n=1 k=2 dtype=u8s8 out=f32 quant=tensor")
    weights = np.array([[3], [-2]], np.int8)
    assert kernel.pack(weights, 0.5, 10, np.float32(2), 1)(np.array([14, 11], np.uint8)) == 5
    with pytest.raises(hone.BadInputError, match="uint8 does not hold 300"):
        kernel.pack(weights, 0.5, 300, 2, 1)


def test_misses_are_tuned_and_then_served():
    empty = hone.Snapshot()
    empty.record_misses("-misses.txt")
    assert empty.lookup(GEMM, threads=1).time_us is None
    with pytest.raises(hone.NoMatchError):
        empty.load(GEMM, exact=True)
    client = hone.Client(Path("my.db"))
    assert client.workloads("-misses.txt") == [
        hone.CountedWorkload(workload=GEMM, count=1, macs=210)
    ]
    (tuned,) = client.tune("-misses.txt", trials=2, threads=1)
    assert (tuned.match, tuned.trials, tuned.stale) == ("exact", 2, False)
    assert client.best(GEMM, threads=1, exact=True).config == tuned.config
    client.snapshot(out="kept.snapshot")
    served = hone.Snapshot("kept.snapshot").load(GEMM, threads=1, exact=True).best
    assert (served.config, served.time_us) == (tuned.config, tuned.time_us)


@pytest.mark.parametrize("plain_sums", [False, True])
def test_plain_sums_rule_out_winograd(plain_sums):
    workload = "conv c=64 k=64 in=56x56 filter=3x3 pad=1"
    for find in (hone.Snapshot().lookup, hone.Client().best):
        assert (find(workload, plain_sums=plain_sums).family == "winograd") != plain_sums


def test_the_programs_errors_keep_their_kind():
    with pytest.raises(hone.BadInputError, match=r"^.conv .*: c=3 is not a multiple of groups=2"):
        hone.Client().tune("conv c=3 k=2 in=4 filter=1 groups=2")
    with pytest.raises(hone.NoMatchError):
        hone.Client().best(GEMM, exact=True)
    with pytest.raises(hone.Error, match=r"nothing\.sock") as caught:
        hone.Client(server="unix:nothing.sock").best(GEMM)
    assert not isinstance(caught.value, hone.BadInputError)


def test_a_client_tunes_through_a_server():
    address = f"unix:{Path('socket').absolute()}"
    server = subprocess.Popen([BIN / "hone-server", "--db", "fleet.db", "--listen", address])
    worker = subprocess.Popen([BIN / "hone-worker", "--server", address, "--target", "cpu"])
    try:
        client = hone.Client(server=address)
        wait_for(b"targets", "workers", "--server", address)
        client.tune(GEMM, trials=1)
        assert client.snapshot().lookup(GEMM).match == "exact"
    finally:
        for process in (worker, server):
            process.terminate()
            process.wait()
    assert not os.path.exists("hone.db")


def run(*arguments):
    return subprocess.run(arguments, capture_output=True)


def wait_for(text, *command):
    deadline = time.monotonic() + 120
    while text not in run(BIN / "hone", *command, "--json").stdout:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_an_interrupt_cancels_the_job(python):
    code = f"import hone; hone.Client().tune('{GEMM}', time='1h', no_early_stop=True)"
    with subprocess.Popen([*python, "-c", code], stderr=subprocess.PIPE) as tuning:
        try:
            wait_for(b'"search"', "trials")
        finally:
            tuning.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in tuning.communicate()[1]
    assert b'"cancelled"' in run(BIN / "hone", "jobs", "--json").stdout


def test_the_example(python):
    assert run(*python, ROOT / "examples/tune_and_run.py").stdout.endswith(b"NumPy\n")


FORKING = """
import os, signal, hone, numpy as np
kernel = hone.Snapshot().load("gemm m=256 n=256 k=256")
layer, x = kernel.pack(np.ones((256, 256), "f")), np.ones((256, 256), "f")
config = kernel.best.config
print(np.prod([config[knob] for knob in config if knob.endswith("threads")]), flush=True)
layer(x)
child = os.fork()
signal.alarm(100)
assert (layer(x) == 256).all()
assert child == 0 or os.waitpid(child, 0)[1] == 0
"""


def test_a_child_that_is_forked_after_a_call_computes():
    threads = subprocess.run([sys.executable, "-c", FORKING], check=True, stdout=subprocess.PIPE)
    if int(threads.stdout) == 1:
        pytest.skip("this machine has one core")
