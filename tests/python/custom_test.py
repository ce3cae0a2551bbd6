"""Users' own kernels, from a T1 file to a deployment."""

import csv
import io
import json
import signal
from pathlib import Path

import hone
import numpy as np
import pytest
from custom import EMULATED, EXAMPLES, SCALE, answer, knob, outcomes, run, vector, write_kernel
from fleet import Fleet, eventually


def tune_example(name, trials, **options):
    result = answer("tune", EXAMPLES / f"{name}.json", "--trials", str(trials), **options)[
        "results"
    ][0]
    assert (result["match"], result["family"], result["verified"]) == ("exact", "custom", True)
    assert result["trials"] == trials
    assert {each["status"] for each in answer("trials")["trials"]} == {"ok"}
    return result


def test_the_cpp_example_is_tuned_reported_and_deployed_without_a_compiler(monkeypatch):
    result = tune_example("transpose", 6)
    key = result["workload"]
    assert answer("best", key)["config"] == result["config"]
    assert key in Path(answer("report")["report"]).read_text()
    assert answer("db", "check")["faults"] == []
    snapshot = hone.Client().snapshot(prebuild=True)
    monkeypatch.setenv("HONE_CXX", "no-compiler")
    kernel = snapshot.load(key, exact=True)
    assert kernel.best.config == result["config"]
    assert kernel.inputs == (hone.TensorSpec(role="from", dtype="float32", shape=(768 * 1024,)),)
    matrix = np.random.default_rng(0).random((768, 1024), np.float32)
    layer = kernel.pack()
    np.testing.assert_array_equal(layer(matrix, out=np.empty((1024, 768), "f4")), matrix.T)
    with pytest.raises(hone.BadInputError, match="to must be aligned to 16 bytes"):
        layer(matrix, out=np.empty(matrix.size + 1, "f4")[1:])
    with pytest.raises(hone.BadInputError, match="from has the shape 767x1024"):
        layer(matrix[1:], out=np.empty_like(matrix))
    with pytest.raises(hone.Error, match="is not known here"):
        snapshot.load(key.replace("name=transpose", "name=other"))


def test_the_opencl_example_is_tuned_and_loads():
    if "opencl-" not in run("doctor").stdout:
        pytest.skip("there is no OpenCL device")
    result = tune_example("matvec", 5)
    kernel = hone.Client().snapshot().load(result["workload"], exact=True)
    assert [spec.role for spec in kernel.outputs] == ["y"]


def test_the_cuda_example_is_tuned_on_the_emulator():
    result = tune_example("blur", 4, env=EMULATED)
    assert result["target"].endswith("-emulated")


def test_a_cuda_kernel_gets_its_numbers_its_variables_and_its_tensors_back():
    source = """__constant__ int step[2];
        __global__ void scale(char a, double* y, short b, double c, const int*) {
          y[(blockIdx.z * 2 + threadIdx.y) * 5 + threadIdx.x] += a + b + c + step[1] + K;
        }"""
    scalar = {"MemoryType": "Scalar"}
    arguments = [
        scalar | {"Type": "int8", "FillValue": 1},
        vector("y", "ReadWrite", "double", 30, FillType="Generator", DataSource="i"),
        scalar | {"Type": "int16", "FillValue": -20},
        scalar | {"Type": "double", "FillValue": 0.5},
        vector(
            "step", "ReadOnly", "int32", 2, MemType="Constant", FillType="Constant", FillValue=300
        ),
    ]
    write_kernel(
        source=source,
        Language="CUDA",
        Arguments=arguments,
        LocalSize={"X": 5, "Y": 2},
        ProblemSize=[5, 2, 6],
        GridDivZ=["2"],
        ReferenceConfig=None,
        ReferenceArguments=[
            {"TargetName": "y", "FillType": "Generator", "DataSource": "i + 281.5"}
        ],
    )
    assert answer("tune", "k.json", env=EMULATED)["results"][0]["config"] == {"K": 0}
    assert "y[0] is 282.5, but should be 281.5" in outcomes()[1]


def test_each_kind_of_fault_costs_only_its_own_trial():
    body = """
        #if K == 1
        nonsense;
        #endif
        y[i] += 2 * x[i] + (K == 2 && i == 7);
        if (K == 3) *(volatile int*)8 = 0;
        if (K == 4) y[-1] = 0;
        if (K == 5 && i == n - 1) const_cast<float*>(x)[0] = 5;
        if (K == 6) y[i] *= 1.000001f;
        if (K == 7) y[i] += x[i + 1] * 0;
    """
    write_kernel(body, [knob("K", "list(range(8))")])
    assert answer("tune", "k.json")["results"][0]["config"]["K"] in (0, 6)
    found = outcomes()
    assert found[0] == found[6] == "ok: "
    assert found[1].startswith("compile_error") and "k.cc:3:9" in found[1]
    assert found[2].startswith("wrong_result") and "y[7] is" in found[2]
    assert found[3].startswith("crash")
    assert "beside its y buffer" in found[4]
    assert "changed its x tensor" in found[5]
    assert "y[99] is nan" in found[7]

    t4 = json.loads(run("trials", "--format", "t4").stdout)["results"]
    kinds = {each["configuration"]["K"]: (each["invalidity"], each["correctness"]) for each in t4}
    assert [kinds[k] for k in range(4)] == [
        ("correct", 1),
        ("compile", 0),
        ("correctness", 0),
        ("runtime", 0),
    ]
    first = answer("trials")["trials"][0]
    assert t4[0]["times"]["runtimes"] == [first["time_us"] / 1000]


def test_a_tensor_that_is_updated_in_place_is_restored_before_every_run():
    fixed = vector("y", "ReadWrite", FillType="Constant", FillValue=3)
    arguments = write_kernel()["KernelSpecification"]["Arguments"]
    write_kernel("if (y[i] != 3) __builtin_trap(); y[i] = x[i];", Arguments=[fixed, *arguments[1:]])
    for cache in ["warm", "cold"]:
        answer("tune", "k.json", "--cache", cache)
    assert {each["status"] for each in answer("trials")["trials"]} == {"ok"}


@pytest.mark.parametrize(
    ("body", "first", "words"),
    [
        ("y[i] += x[i];", vector("y", "WriteOnly"), "y["),
        ("", vector("y", "ReadWrite"), "ReferenceConfig failed: it leaves every output as it was"),
        ("if (K == 0) __builtin_trap();", vector("y", "ReadWrite"), "ReferenceConfig failed"),
        ("", {"MemoryType": "Scalar", "Type": "float", "FillValue": 1}, "has another type"),
        ("y[i] = x[i];", vector("y", "ReadWrite", "double"), "has another type"),
        ("y[i] = x[i];", vector("y", "ReadWrite", "int32"), "has another type"),
    ],
)
def test_a_description_that_does_not_fit_the_kernel_gives_no_best(body, first, words):
    arguments = write_kernel()["KernelSpecification"]["Arguments"]
    write_kernel(body, Arguments=[first, vector("x", "ReadWrite"), arguments[2]])
    assert run("tune", "k.json").returncode == 1
    assert words in outcomes()[1]
    best = answer("best", "k.json")
    assert (best["match"], best["verified"]) == ("default", False)


def test_expected_outputs_come_from_files_and_a_threshold_holds_beside_the_bound():
    x = np.arange(100, dtype=np.float32)
    np.save("x.npy", x)
    (2 * x).tofile("y.bin")
    arguments = write_kernel()["KernelSpecification"]["Arguments"]
    arguments[1] |= {"FillType": "BinaryRaw", "DataSource": "x.npy"}
    reference = {"TargetName": "y", "FillType": "BinaryRaw", "DataSource": "y.bin"}
    reference |= {"ValidationMethod": "AbsoluteDifference", "ValidationThreshold": 0.15}
    write_kernel(
        "y[i] = 2 * x[i] + K / 1024.0f;",
        [knob("K", "[0, 1, 2]")],
        Arguments=arguments,
        ReferenceConfig=None,
        ReferenceArguments=[reference],
    )
    answer("tune", "k.json")
    found = outcomes()
    assert found[0] == found[1] == "ok: "
    assert "AbsoluteDifference of 0.195 is over the ValidationThreshold of 0.15" in found[2]


def tune_with_first(first, body, **changes):
    arguments = write_kernel()["KernelSpecification"]["Arguments"]
    source = SCALE.replace("float* y", f"{first['Type'].replace('32', '')}* y") % body
    write_kernel(source=source, Arguments=[first, *arguments[1:]], **changes)
    answer("tune", "k.json")
    return outcomes()


def test_a_huge_filler_that_stays_hides_no_fault():
    padded = vector("y", "ReadWrite", FillType="Constant", FillValue=1e30)
    assert tune_with_first(padded, "if (i < 99) y[i] = K ? -7 : i;")[1].startswith("wrong_result")


def test_a_threshold_alone_judges_integers_also_against_a_trusted_config():
    found = tune_with_first(
        vector("y", "WriteOnly", "int32"),
        "y[i] = 200 + K;",
        knobs=[knob("K", "[0, 1, 2]")],
        ReferenceArguments=[{"TargetName": "y", "ValidationThreshold": 1}],
    )
    assert found[1] == "ok: "
    assert "y[0] is 202, but should be 200" in found[2]


def test_the_trusted_config_meets_the_conditions_and_configs_have_their_knobs_values():
    knobs = [knob("K", "[3, 4]"), knob("F", "[0.5]", "float"), knob("N", "['1.5']", "string")]
    knobs.append(knob("T", "['unsigned int']", "string"))
    body = "if (i < n / K * K) y[i] = (T)N + F;"
    write_kernel(body, knobs, ["100 % K == 0"], ReferenceConfig={"F": 0.5})
    result = answer("tune", "k.json")["results"][0]
    assert result["config"] == {"K": 4, "F": 0.5, "N": "1.5", "T": "unsigned int"}
    assert hone.Client().snapshot().load(result["workload"]).best.config == result["config"]
    (trial,) = json.loads(run("trials", "--format", "t4").stdout)["results"]
    assert trial["configuration"] == result["config"]


def test_an_opencl_header_that_is_missing_is_named():
    if "opencl-" not in run("doctor").stdout:
        pytest.skip("there is no OpenCL device")
    source = '#include "gone.h"\nkernel void scale(global float* y) { y[0] = 2; }'
    sizes = {"LocalSize": {}, "GlobalSize": {}}
    write_kernel(source=source, Language="OpenCL", Arguments=[vector("y", "ReadWrite")], **sizes)
    assert run("tune", "k.json").returncode == 1
    assert "gone.h" in outcomes()[0]


def test_without_a_reference_every_result_says_so():
    write_kernel(ReferenceConfig=None)
    result = answer("tune", "k.json", "--unverified")["results"][0]
    assert (result["verified"], result["error"]) == (False, None)
    assert "unverified" in run("best", "k.json").stdout
    assert "Unverified" in Path(answer("report")["report"]).read_text()
    assert {
        each["correctness"]
        for each in json.loads(run("trials", "--format", "t4").stdout)["results"]
    } == {0}
    best = hone.Client().snapshot().load(result["workload"]).best
    assert (best.verified, best.error) == (False, None)


def test_the_files_budget_counts_unless_the_command_line_has_one_and_another_size_borrows():
    def write(size):
        document = write_kernel(knobs=[knob("K", "range(20)")], ProblemSize=[size])
        document["Budget"] = [{"Type": "ConfigurationFraction", "BudgetValue": 0.1}]
        Path("k.json").write_text(json.dumps(document))

    write(100)
    assert answer("tune", "k.json")["trials"] == 2
    tuned = answer("tune", "k.json", "--trials", "3")
    assert tuned["trials"] == 3
    write(128)
    near = answer("best", "k.json")
    assert (near["match"], near["config"]) == ("nearest", tuned["results"][0]["config"])


def test_a_merge_takes_a_custom_kernel_only_on_trust():
    write_kernel()
    key = answer("tune", "k.json", "--db", "other.db")["results"][0]["workload"]
    run("db", "merge", "other.db")
    assert "is not known here" in run("best", key).stderr
    assert "its code is not here" in answer("watch")["results"][0]["note"]
    assert key in Path(answer("report")["report"]).read_text()
    answer("db", "merge", "other.db", "--trust-code")
    assert answer("best", key)["match"] == "exact"
    assert answer("tune", key)["state"] == "done"


def test_trials_of_any_workload_go_into_a_spreadsheet_as_text():
    words = ["-1+A1", "@SUM(A1)", '+"a,b', "a;-1"]
    write_kernel(knobs=[knob("K", repr(words), "string")], ReferenceConfig={"K": "a;-1"})
    answer("tune", "k.json")
    answer("tune", "gemm m=4 n=5 k=6", "--trials", "1")
    rows = list(csv.DictReader(io.StringIO(run("trials", "--format", "csv").stdout)))
    assert len(rows) == len(answer("trials")["trials"])
    assert {row["config.K"] for row in rows} == {"'-1+A1", "'@SUM(A1)", "'+\"a,b", "a;'-1", ""}
    assert float(rows[-1]["time_us"]) > 0
    (result,) = json.loads(run("trials", "gemm m=4 n=5 k=6", "--format", "t4").stdout)["results"]
    assert result["configuration"]["family"] == "gemm"


@pytest.fixture
def fleet(tmp_path):
    started = Fleet(tmp_path)
    yield started
    started.stop()


def test_a_fleet_needs_the_role_and_the_flag_and_its_job_outlasts_a_restart(fleet):
    write_kernel()
    key = answer("workloads", "k.json")["workloads"][0]["workload"]
    for named in ["k.json", key]:
        denied = run("tune", named, "--server", f"@{fleet.keys}/submit.join")
        assert "needs the role custom" in denied.stderr
    fleet.hone("token", "create", "author", "--role", "custom", "--out", "author.join")
    server = ["--server", "@author.join"]
    assert "needs the role admin" in run("token", "list", *server).stderr
    job = str(answer("tune", "k.json", "--detach", *server)["job"])
    for _ in range(2):
        fleet.server.send_signal(signal.SIGKILL)
        fleet.server.wait()
        fleet.start_server()
        if not fleet.workers:
            fleet.start_worker()
        eventually(lambda: "--allow-custom" in answer("jobs", *server)["jobs"][0]["message"])
    assert answer("trials", *server)["trials"] == []
    fleet.start_worker("--allow-custom")
    assert answer("watch", job, *server)["state"] == "done"
    assert answer("best", key, "--server", f"@{fleet.keys}/read.join")["match"] == "exact"


def test_a_kernel_cannot_include_its_workers_join_file(fleet):
    with Path("worker.log").open("w") as log:
        fleet.start_worker("--allow-custom", stderr=log)
    write_kernel(f'\n#define FILE_NAME "{fleet.keys}/worker.join"\n#include FILE_NAME\n')
    assert fleet.hone("tune", "k.json").returncode == 1
    if "Landlock" in Path("worker.log").read_text():
        pytest.skip("this system lacks Landlock, as the worker has said")
    reasons = fleet.hone("trials").stdout
    assert "Permission denied" in reasons
    assert fleet.token("worker") not in reasons
