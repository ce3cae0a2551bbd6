"""A custom kernel must write every element of a WriteOnly array that its reference does."""

import os

import pytest
from custom import answer, knob, outcomes, run, vector, write_kernel
from fleet import BIN

C_TYPES = {"float": "float", "double": "double", "uint8": "unsigned char", "int64": "long"}
SOURCES = {
    "C++": "void scale({type}* y) {{ for (int i = 0; i < 100; ++i) {{ {body} }} }}",
    "OpenCL": "kernel void scale(global {type}* y) {{ int i = get_global_id(0); {body} }}",
    "CUDA": "__global__ void scale({type}* y) {{ int i = blockIdx.x; {body} }}",
}
SKIPS_ZEROS = "if (i < 50) y[i] = 3; else if (K == 0) y[i] = 0;"


def tune(body, expected=None, kind="float", language="C++", start=0, configs=2, **changes):
    """Without `expected`, an expression of i, the reference is the config K=0."""
    if expected is not None:
        reference = {"TargetName": "y", "FillType": "Generator", "DataSource": expected}
        changes = {"ReferenceConfig": None, "ReferenceArguments": [reference], **changes}
    if language != "C++":
        changes |= {"LocalSize": {"X": 1}, "GlobalSize": {"X": 100}}
    write_kernel(
        source=SOURCES[language].format(type=C_TYPES[kind], body=body),
        knobs=[knob("K", f"range({configs})")],
        Language=language,
        Arguments=[vector("y", "WriteOnly", kind, FillType="Constant", FillValue=start)],
        **changes,
    )
    emulator = {"LD_LIBRARY_PATH": str(BIN.parents[2] / "emulator")} if language == "CUDA" else {}
    run("tune", "k.json", env=os.environ | emulator)
    return outcomes()


@pytest.mark.parametrize("expected", [None, "3 if i < 50 else 0"])
@pytest.mark.parametrize(
    ("kind", "language"),
    [*((kind, "C++") for kind in C_TYPES), ("float", "OpenCL"), ("uint8", "CUDA")],
)
def test_a_config_that_skips_zeros_is_wrong(kind, language, expected):
    if language == "OpenCL" and "opencl-" not in run("doctor").stdout:
        pytest.skip("there is no OpenCL device")
    found = tune(SKIPS_ZEROS, expected, kind, language)
    assert found[0] == "ok: "
    assert found[1].startswith("wrong_result: y[50] is never written")


def test_values_that_equal_either_start_count_as_written():
    assert set(tune("y[i] = i % 2 ? 0 : 255;", "0 if i % 2 else 255", "uint8").values()) == {"ok: "}


@pytest.mark.parametrize("expected", [None, "0 if i == 0 else i - 1"])
def test_a_border_that_the_trusted_config_leaves_may_stay_but_no_more(expected):
    body = "if (i > K / 2) y[i] = i - 1; else if (K == 1) y[i] = 0;"
    found = tune(body, expected, configs=3, ReferenceConfig={"K": 0})
    assert found[0] == found[1] == "ok: "
    assert "y[1] is never written, but the ReferenceConfig writes it" in found[2]


def test_a_border_may_stay_where_the_reference_repeats_a_filler():
    found = tune("if (i > 0) y[i] = i;", "i if i > 0 else -7", start=-7)
    assert set(found.values()) == {"ok: "}


def test_a_border_of_zeros_without_a_trusted_config_is_refused_with_the_way_out():
    assert "make the array ReadWrite or add a ReferenceConfig" in tune("if (i) y[i] = i;", "i")[0]


def test_a_config_that_needs_zeros_to_start_from_is_wrong():
    found = tune("y[i] = K ? 0 * y[i] + 1 : 1;")
    assert found[0] == "ok: "
    assert "must be ReadWrite" in found[1]


def test_a_record_may_keep_its_padding_but_must_be_written():
    source = """struct Padded { alignas(4) char tag; };
        void scale(void* y) { for (int i = 0; i < 100 - K; ++i) ((Padded*)y)[i].tag = i < 50; }"""
    records = vector("y", "WriteOnly", "custom", TypeSize=4, FillType="Constant")
    reference = {"TargetName": "y", "FillType": "Generator", "DataSource": "i % 4 == 0 and i < 200"}
    write_kernel(
        source=source,
        Arguments=[records],
        ReferenceConfig=None,
        ReferenceArguments=[reference],
    )
    assert answer("tune", "k.json")["results"][0]["config"] == {"K": 0}
    assert "y[396] is never written" in outcomes()[1]
