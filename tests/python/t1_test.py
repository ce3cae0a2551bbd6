"""Reading T1 files. Python itself says what their expressions mean."""

import itertools
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from custom import EXAMPLES, answer, knob, refusal, vector, write_kernel

BINARY = ["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", "and", "or", "&", "|", "^"]
FORMS = [
    "({0})",
    "-{0}",
    "(not {0})",
    "({0} if {1} else {2})",
    "({0} < {1} <= {2})",
    "({0} in [{1}, {2}])",
    "({0} not in ({1}, {2}))",
    "min({0}, {1})",
    "max([{0}, {1}, {2}])",
    "abs({0})",
    "int({0})",
    "round({0})",
    "math.ceil({0})",
    "[{0}, {1}][-1]",
    "({0}) ** 2",
    "2 ** -({0} % 3)",
    "({0} << 2)",
    "({0} >> 1)",
    "sum([i * j for i in range(4) for j in range(i, 5, 2) if i != {0}])",
    "len([{0}] * 2 + list(range(9, 0, -4)))",
    "any(i > {0} for i in range(3))",
]


def random_expression(dice, depth):
    if depth == 0:
        return dice.choice(["0", "1", "2", "7", "32", "-3", "0.5", "-2.25", "1e2", "True", "0x10"])
    parts = [random_expression(dice, dice.randrange(depth)) for _ in range(3)]
    if dice.random() < 0.5:
        return dice.choice(FORMS).format(*parts)
    return f"{parts[0]} {dice.choice(BINARY)} {parts[1]}"


def space():
    return answer("space", "k.json")["families"][0]


def test_expressions_mean_what_they_do_in_python():
    dice = random.Random(1)
    for _ in range(30):
        cases = {}
        while len(cases) < 64:
            text = random_expression(dice, 4)
            try:
                cases[text] = eval(text, {"math": math})
            except (ArithmeticError, TypeError):
                continue
        knobs = [
            knob(f"K{i}", f"[{text}]", "float" if isinstance(value, float) else "int")
            for i, (text, value) in enumerate(cases.items())
        ]
        write_kernel(knobs=knobs, ReferenceConfig=None)
        found = space()["knobs"]
        assert {text: float(found[f"K{i}"][0]) for i, text in enumerate(cases)} == cases


@pytest.mark.parametrize("name", ["transpose", "matvec", "blur"])
def test_a_space_has_the_configs_that_python_counts(name):
    document = json.loads((EXAMPLES / f"{name}.json").read_text())
    sizes = {"ProblemSize": document["KernelSpecification"]["ProblemSize"]}
    knobs, conditions = document["ConfigurationSpace"].values()
    values = {each["Name"]: eval(each["Values"]) for each in knobs}
    count = sum(
        all(
            eval(each["Expression"], sizes | dict(zip(values, config, strict=True)))
            for each in conditions
        )
        for config in itertools.product(*values.values())
    )
    assert answer("space", EXAMPLES / f"{name}.json")["configs"] == count


def test_words_and_fractions_are_knobs_and_a_division_by_zero_rules_a_config_out():
    knobs = [knob("T", "['float', 'long long']", "string"), knob("F", "[0.5, 0.0, 2]", "float")]
    write_kernel(knobs=knobs, conditions=["1 / F > 1 or T == 'float'"], ReferenceConfig=None)
    assert space()["configs"] == 3


def test_a_generator_ends_at_the_item_that_decides():
    write_kernel(conditions=["any(8 % d == 0 for d in [2, K])", "not all(8 % d for d in [2, K])"])
    assert space()["configs"] == 2


def test_a_space_needs_no_other_file_and_no_device():
    write_kernel(Language="CUDA", LocalSize={}, GlobalSize={}, KernelFile="absent.cu")
    assert space()["configs"] == 2


FIRST = "ConfigurationSpace.TuningParameters[0].Values"
ARRAY = "KernelSpecification.Arguments[0]"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"conditions": ["K > 0", "K + * 2"]}, ["k.json", "Conditions[1].Expression", "column 5"]),
        ({"conditions": ["1 < KK"]}, ["k.json", "Conditions[0].Expression", "column 5", "'KK'"]),
        ({"conditions": ["K > 0", "K < 1", "K < 9"]}, ["Conditions[1]", "is empty", "'K < 1'"]),
        ({"conditions": ["K < 'a'"]}, ["Conditions[0].Expression"]),
        ({"KernelFile": "gone.cc"}, ["k.json", "KernelFile", "gone.cc", "No such file"]),
        ({"ReferenceConfig": {"Q": 1}}, ["ReferenceConfig", "no knob 'Q'"]),
        ({"ReferenceConfig": {"K": 5}}, ["ReferenceConfig.K", "not among"]),
        ({"ReferenceConfig": None}, ["no reference", "--unverified"]),
        ({"conditions": ["K in range(2**31)"]}, ["Conditions[0].Expression", "1000000 steps"]),
        ({"RunSeconds": 601}, ["RunSeconds", "from 1 to 600"]),
        (
            {"knobs": [knob("K", "[0, 1]"), knob("L", "[1]")], "conditions": ["K >= L"]},
            ["ReferenceConfig", "no config with K=0"],
        ),
        (
            {
                "Arguments": [vector("y", "WriteOnly"), vector("z", "WriteOnly")],
                "ReferenceArguments": [{"TargetName": "y", "FillType": "Constant"}],
                "ReferenceConfig": None,
            },
            ["Arguments[1]", "z is written, but has no reference"],
        ),
        ({"Arguments": [vector("y", "ReadOnly", FillType=None)]}, [ARRAY, "needs a FillType"]),
        (
            {"Arguments": [vector("y", "ReadWrite", FillType=None, DataSource="y.npy")]},
            [ARRAY, "needs a FillType"],
        ),
        ({"CompilerOptions": ["-fplugin=x.so"]}, ["CompilerOptions[0]", "-fplugin=x.so"]),
        ({"Language": "Fortran"}, ["Language", "C++, CUDA, OpenCL"]),
        ({"knobs": [knob("K", "[]")]}, [FIRST, "is empty"]),
        ({"knobs": [knob("K", "[0.5]")]}, [FIRST, "not of the Type int"]),
        ({"knobs": [knob("K", "[9**9**9]")]}, [FIRST, "64 bits"]),
        ({"knobs": [knob("K", "[0] * 10**12")]}, [FIRST, "steps"]),
        ({"knobs": [knob("K", "[i for i in range(10**15)]")]}, [FIRST, "steps"]),
        ({"knobs": [knob("K", "[" * 5000)]}, [FIRST]),
        ({"knobs": [knob("K", "[open('k.cc')]")]}, [FIRST, "'open'"]),
        ({"Arguments": [vector("y", "ReadWrite", size=2**40)]}, [f"{ARRAY}.Size"]),
        ({"Arguments": [vector("y", "ReadWrite", "uint8", FillValue=256)]}, [ARRAY, "hold 256"]),
        ({"Arguments": [vector("y", "ReadWrite", FillType="Script")]}, [ARRAY, "'Script'"]),
        (
            {"Arguments": [vector("y", "ReadWrite", FillType="BinaryRaw", DataSource="y.bin")]},
            [f"{ARRAY}.DataSource", "y.bin", "No such file"],
        ),
        (
            {"Arguments": [vector("y", "ReadWrite", FillType="BinaryRaw", DataSource="k.cc")]},
            [ARRAY, "make 400"],
        ),
    ],
)
def test_a_fault_is_named_with_its_place_before_anything_is_stored(changes, words):
    write_kernel(**changes)
    message = refusal("tune", "k.json")
    assert [word for word in words if word not in message] == [], message
    assert not Path("hone.db").exists()


def test_bad_json_is_named_with_its_line():
    Path("k.json").write_text('{\n "ConfigurationSpace": {\n  "TuningParameters": [,]\n }}')
    assert "k.json: parse error at line 3, column 24" in refusal("tune", "k.json")


def key(file="k.json"):
    return dict(
        word.split("=")
        for word in answer("workloads", file)["workloads"][0]["workload"].split()[1:]
    )


def test_the_key_follows_the_content_and_not_how_it_was_saved():
    source = '#include "a.h"\n// caf\xe9\nvoid scale();\n'
    Path("a.h").write_text('#pragma once\n#include "a.h"\n')
    document = write_kernel(source=source)
    first = key()
    assert (first["name"], first["language"], first["size"]) == ("scale", "cpp", "100")
    Path("other").mkdir()
    Path("other/j.json").write_text(json.dumps(document, sort_keys=True), "utf-16")
    Path("k.cc").write_text(source, "utf-8-sig", newline="\r\n")
    assert key("other/j.json") == first
    write_kernel(source=source, ProblemSize=[200])
    assert key() == first | {"size": "200"}
    Path("a.h").write_text("int changed;\n")
    assert key()["source"] != first["source"]


def test_a_npy_file_gives_the_same_data_as_a_raw_one():
    values = np.arange(100).reshape(4, 25)
    values.astype("<f2").tofile("y.bin")
    np.save("y.npy", np.asfortranarray(values, ">f8"))
    keys = []
    for file in ["y.bin", "y.npy"]:
        write_kernel(
            Arguments=[vector("y", "ReadWrite", "half", FillType="BinaryRaw", DataSource=file)]
        )
        keys.append(key())
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"Conditions"', '"conditions"', "'conditions'; did you mean 'Conditions'?"),
        ('"Conditions"', '"Constraints"', "ConfigurationSpace: unknown key 'Constraints'"),
        ('"Default"', '"Defualt"', "TuningParameters[0]: unknown key 'Defualt'"),
        ('"AccessType"', '"Access"', f"{ARRAY}: unknown key 'Access'"),
        ('"ReferenceConfig"', '"Reference"', "KernelSpecification: unknown key 'Reference'"),
        ('"KernelSpecification"', '"Budgets": [], "KernelSpecification"', "key 'Budgets'"),
        ('"Conditions"', '"Conditions": [], "Conditions"', "the key 'Conditions' twice"),
        ('"KernelFile"', '"KernelSource": "", "KernelFile"', "both KernelFile and KernelSource"),
        ('"Default": 1', '"Default": "one"', "Default: 'one' is not among"),
    ],
)
def test_what_the_reader_would_pass_over_is_refused(old, new, words):
    document = write_kernel(knobs=[knob("K", "[0, 1]", Default=1)], conditions=["K < 2"])
    Path("k.json").write_text(json.dumps(document).replace(old, new))
    assert words in refusal("space", "k.json")
    assert words in refusal("workloads", "k.json")


def test_remarks_and_the_keys_of_other_tuners_are_allowed():
    write_kernel(Description="Scales y.", Stream=None, Device={"DeviceId": 0}, Profiling=False)
    assert space()["configs"] == 2


def test_a_value_may_be_in_quotes():
    knobs = [knob("K", ["0", "1"], Default=[1]), knob("S", ['"ab"'], "string")]
    knobs.append(knob("T", r"""["\"c d\""]""", "string"))
    body = "static_assert(sizeof(S) == 3 && T[2] == 'd'); y[i] += x[i];"
    write_kernel(body, knobs)
    assert space()["default"] == {"K": 1, "S": '"ab"', "T": '"c d"'}
    best = answer("tune", "k.json", "--trials", "2")["results"][0]
    assert (best["match"], best["config"]["T"]) == ("exact", '"c d"')
