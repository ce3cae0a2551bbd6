"""Users' own kernels by name and size, as templates, and under `hone run`."""

import json
import sqlite3
from pathlib import Path

import hone
import numpy as np
import pytest
from custom import EMULATED, EXAMPLES, answer, knob, outcomes, refusal, run, vector, write_kernel
from fleet import Fleet

NAME = "kernel name=scale"
COUNT = {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": "ProblemSize[0]"}


def ran(*arguments, env=None, **arrays):
    np.savez("in.npz", **arrays)
    result = answer("run", *arguments, "--inputs", "in.npz", "--outputs", "out.npz", env=env)
    return result, dict(np.load("out.npz"))


def factor(*arguments):
    """Gives what the kernel multiplies 100 ones by."""
    _, arrays = ran(*arguments, x=np.ones(100), y=np.zeros(100))
    (only,) = set(arrays["y"])
    return only


def let_win(value):
    """Stores a best with this value of K, whatever the timings would be."""
    with sqlite3.connect("hone.db") as database:
        database.execute("UPDATE placings SET config = ?", [f"K={value}"])
    database.close()


def test_one_job_tunes_several_sizes_and_the_name_finds_them():
    file = EXAMPLES / "transpose.json"
    job = answer("tune", file, "--size", "300x200,8x16", "--trials", "2")
    large, small = job["results"]
    assert [each["workload"].split()[-1] for each in (large, small)] == [
        "size=300x200",
        "size=8x16",
    ]
    listed = answer("best", "kernel name=transpose")["results"]
    assert [each["workload"] for each in listed] == [small["workload"], large["workload"]]
    assert answer("best", "kernel name=transpose size=8x16")["time_us"] == small["time_us"]
    assert len(answer("trials", "kernel name=transpose")["trials"]) == len(
        answer("trials")["trials"]
    )

    matrix = np.random.default_rng(0).random((9, 20), np.float32)
    result, arrays = ran("kernel name=transpose size=9x20", **{"from": matrix})
    assert (result["match"], result["verified"], result["checked"]) == ("nearest", False, True)
    assert (result["source"]["workload"], result["config"]) == (small["workload"], small["config"])
    np.testing.assert_array_equal(arrays["to"].reshape(20, 9), matrix.T)

    snapshot = hone.Client().snapshot()
    layer = snapshot.load("kernel name=transpose size=9x20").pack()
    np.testing.assert_array_equal(layer(matrix, out=np.empty((20, 9), "f4")), matrix.T)
    assert snapshot.lookup("kernel name=transpose size=280x200").config == large["config"]
    for ask in (snapshot.load, hone.Client().best):
        with pytest.raises(hone.BadInputError, match="needs a size"):
            ask("kernel name=transpose")
    (more,) = hone.Client().tune("kernel name=transpose", size="9x20", trials=1)
    assert (more.workload, more.match) == (result["workload"], "exact")


def test_a_snapshot_prebuilds_an_untuned_size_beside_a_tuned_one(monkeypatch):
    write_kernel()
    answer("tune", "k.json")
    snapshot = hone.Client().snapshot(NAME, size=["100", "50"], prebuild=True)
    monkeypatch.setenv("HONE_CXX", "no-compiler")
    assert snapshot.load(NAME + " size=50").best.match == "nearest"


def test_a_name_means_the_tuned_source_that_a_job_brought_last():
    def factors():
        y = np.zeros(100, "f4")
        hone.Client().snapshot().load(NAME).pack()(np.ones(100, "f4"), out=y)
        return factor(NAME), y[0]

    write_kernel("y[i] += 2 * x[i];")
    first = answer("tune", "k.json")["results"][0]["workload"]
    write_kernel("y[i] += 3 * x[i];")
    assert (factor("k.json"), factor(NAME)) == (3, 2)
    answer("tune", "k.json")
    assert factors() == (3, 3)
    answer("tune", first)
    write_kernel("this does not compile")
    assert run("tune", "k.json").returncode == 1
    assert factors() == (3, 3)
    assert factor(first) == 2
    assert "means the older source" in run("db", "snapshot", first, "--out", "old").stderr
    write_kernel("y[i] += 2 * x[i];")
    answer("tune", "k.json")
    assert factors() == (2, 2)


@pytest.mark.parametrize("fault", ["y[i] += 1", "*(volatile int*)8 = 0"])
def test_a_config_is_verified_again_for_another_size_or_source(fault):
    body = "y[i] += 2 * x[i]; if (K == 1 && %s) " + fault + ";"
    write_kernel(body % "n != 100")
    answer("tune", "k.json")
    let_win(1)
    assert answer("best", NAME, "--size", "50")["config"] == {"K": 1}
    result, arrays = ran(NAME, "--size", "50", x=np.ones(50), y=np.zeros(50))
    assert (result["match"], result["config"], set(arrays["y"])) == ("default", {"K": 0}, {2})
    assert "the nearest match did not pass" in result["note"]
    exported = answer("export", NAME, "--size", "50", "--name", "k", "--out", "out")
    assert exported["kernels"][0]["config"] == {"K": 0}
    assert hone.Client().snapshot().load(NAME + " size=50").best.config == {"K": 0}

    write_kernel(body % "true")
    assert answer("best", "k.json")["config"] == {"K": 1}
    assert factor("k.json") == 2
    forced = run("run", "k.json", "--set", "K=1", "--outputs", "forced.npz")
    assert forced.returncode == 1 and "failed its check" in forced.stderr
    assert not Path("forced.npz").exists()


def test_without_a_reference_a_run_and_an_export_say_so():
    write_kernel(ReferenceConfig=None)
    answer("tune", "k.json", "--unverified")
    for more in [[], ["--size", "7"], ["--set", "K=1"]]:
        shown = run("run", NAME, *more, "--outputs", "out.npz", "--json")
        assert "unverified" in shown.stderr
        assert not json.loads(shown.stdout)["checked"]
    shown = run("export", NAME, "--size", "7", "--name", "k", "--out", "out", "--json")
    assert "unverified" in shown.stderr and "UNVERIFIED" in Path("out/k.h").read_text()
    assert not json.loads(shown.stdout)["kernels"][0]["checked"]


def test_arrays_keep_their_shapes_and_every_bit():
    source = """void scale(unsigned long* y, const unsigned long* x, unsigned short* h, int n) {
        for (int i = 0; i < n; ++i) y[i] += x[i] + 1, h[i] ^= 0x8000; }"""
    sums = vector("y", "ReadWrite", "uint64", FillType="Constant", FillValue=0)
    arguments = [sums, vector("x", "ReadOnly", "uint64"), vector("h", "ReadWrite", "half"), COUNT]
    write_kernel(source=source, Arguments=arguments, ProblemSize=4)
    x = np.array([2**64 - 2, 2**53 + 1, 0, 2**63], np.uint64)
    h = np.array([[np.inf, 0.1], [np.nan, -3]], np.float16).T
    result, arrays = ran("k.json", x=x, h=h)
    assert result["outputs"] == [{"name": "h", "shape": [2, 2]}, {"name": "y", "shape": [4]}]
    np.testing.assert_array_equal(arrays["y"], x + np.uint64(1), strict=True)
    np.testing.assert_array_equal(arrays["h"], -h, strict=True)
    np.savez("in.npz", x=[1, 2, 3, -4], h=h)
    assert "cannot hold -4" in refusal("run", "k.json", "--inputs", "in.npz", "--outputs", "o.npz")


@pytest.mark.parametrize(
    ("arrays", "more", "words"),
    [
        ({"y": 100}, [], "in.npz lacks x, which the kernel reads"),
        ({"x": 100}, [], "in.npz lacks y"),
        ({"x": 99, "y": 100}, [], "x in in.npz has 99 numbers, but the kernel takes 100"),
        ({"X": 100, "y": 100}, [], "no argument of the kernel; did you mean 'x'?"),
        ({"x": 100, "y": 100, "n": 1}, [], "only the T1 file gives its value"),
        ({}, ["--input", "x.npy"], "takes no other files"),
        ({}, ["--size", "4,5"], "give a kernel one --size"),
        ({}, ["--size", "4x5"], "takes a size of the form 100, not '4x5'"),
        ({}, ["--size", "0"], "--size 0 needs"),
        ({}, ["--size", "4,"], "--size 4, needs"),
    ],
)
def test_files_and_sizes_that_do_not_fit_are_refused(arrays, more, words):
    write_kernel()
    np.savez("in.npz", **{name: np.ones(count) for name, count in arrays.items()})
    assert words in refusal("run", "k.json", "--inputs", "in.npz", "--outputs", "o.npz", *more)


def test_a_size_that_cannot_be_served_says_why():
    assert "no INPUT is one" in refusal("tune", "gemm m=1 n=1 k=1", "--size", "4")
    assert "no kernel named scale is tuned here" in run("best", NAME).stderr
    write_kernel(conditions=["ProblemSize[0] % 2 == 0"])
    assert "at the size 7" in refusal("tune", "k.json", "--size", "8,7")
    np.save("x.npy", np.ones(100))
    data = vector("x", "ReadOnly", FillType="BinaryRaw", DataSource="x.npy")
    write_kernel(Arguments=[vector("y", "ReadWrite"), data, COUNT])
    assert "its data has 400 bytes" in refusal("tune", "k.json", "--size", "8")
    assert not Path("hone.db").exists()


TEMPLATE = """// Unlike template <int UNUSED>, this is code.
    template <class T, int K = 0, int kOther = UNUSED> %s void scale(T* y, const T* x, int n) {
    #if UNUSED == 5
      for (int i = 0; i < n; ++i) y[i] += (K == 2 ? 7 : 2) * x[i];
    #endif
    }"""
ON_A_GPU = {"Language": "CUDA", "LocalSize": {}, "GlobalSize": {}}


def test_a_template_takes_knobs_as_its_arguments_in_cpp_and_in_cuda():
    knobs = [knob("K", "[0, 1, 2]"), knob("T", "['float']", "string"), knob("UNUSED", "[5]")]
    for mark, language, env in [("", {}, None), ("__global__", ON_A_GPU, EMULATED)]:
        name = "scale<T, K, UNUSED>"
        write_kernel(source=TEMPLATE % mark, knobs=knobs, KernelName=name, **language)
        assert answer("tune", "k.json", env=env)["results"][0]["config"]["K"] in (0, 1)
        assert [outcomes()[k].split(":")[0] for k in range(3)] == ["ok", "ok", "wrong_result"]
    assert "several languages" in refusal("best", NAME)
    assert "language=cpp" in answer("best", NAME + " language=cpp")["workload"]
    assert "language=cpp" in hone.Client().snapshot().lookup(NAME, target="cpu").workload
    result, arrays = ran(NAME, "--target", "cuda", env=EMULATED, x=np.ones(100), y=np.ones(100))
    assert (result["match"], set(arrays["y"])) == ("exact", {3})


def test_no_other_instance_of_a_cuda_template_is_taken_for_it():
    other = "\ntemplate __global__ void scale<float, 9, 5>(float*, const float*, int);"
    knobs = [knob("K", "[0]"), knob("UNUSED", "[5]")]
    source = TEMPLATE % "__global__" + other
    write_kernel(source=source, knobs=knobs, KernelName="scale<float, K>", **ON_A_GPU)
    assert run("tune", "k.json", env=EMULATED).returncode == 1
    assert "other instances of the template scale" in outcomes()[0]


@pytest.mark.parametrize("name", ["scale<K", "scale<K> x", "scale<K\n>", "scale</*>", "a b<K>"])
def test_a_malformed_template_is_refused(name):
    write_kernel(KernelName=name)
    assert "KernelName: " in refusal("workloads", "k.json")


def test_a_server_serves_names_other_sizes_and_an_edited_file(tmp_path):
    fleet = Fleet(tmp_path)
    try:
        fleet.start_worker("--allow-custom")
        write_kernel()
        assert fleet.hone("tune", "k.json", "--size", "64,100").returncode == 0
        reader = ["--server", f"@{fleet.keys}/read.join"]
        assert factor(NAME, "--size", "100", *reader) == 2
        assert answer("best", "k.json", "--size", "60", *reader)["source"]["workload"][-3:] == "=64"
        write_kernel("y[i] += 3 * x[i]; /* Edited. */", [knob("K", "[0, 1]"), knob("L", "[4]")])
        edited = answer("best", "k.json", *reader)
        assert (edited["match"], edited["config"]["L"]) == ("nearest", 4)
        assert factor("k.json", *reader) == 3
        denied = run("tune", NAME, "--server", f"@{fleet.keys}/submit.join")
        assert "needs the role custom" in denied.stderr
    finally:
        fleet.stop()
