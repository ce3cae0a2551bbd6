"""A small kernel of a user's own, which tests vary."""

import json
import os
import subprocess
from pathlib import Path

from fleet import BIN, ROOT

EXAMPLES = ROOT / "examples/custom"
EMULATED = os.environ | {"LD_LIBRARY_PATH": str(BIN.parents[2] / "emulator")}
SCALE = "void scale(float* y, const float* x, int n) { for (int i = 0; i < n; ++i) { %s } }"


def knob(name, values, kind="int", **more):
    return {"Name": name, "Type": kind, "Values": values, **more}


def vector(name, access, kind="float", size="ProblemSize[0]", **more):
    place = {"Name": name, "MemoryType": "Vector", "AccessType": access}
    return {**place, "Type": kind, "Size": size, "FillType": "Random", **more}


def write_kernel(body="y[i] += 2 * x[i];", knobs=None, conditions=(), source=None, **changes):
    """Writes k.json and k.cc. A change to None takes a key out."""
    count = {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": "ProblemSize[0]"}
    kernel = {
        "Language": "C++",
        "KernelName": "scale",
        "KernelFile": "k.cc",
        "ProblemSize": [100],
        "Arguments": [vector("y", "ReadWrite"), vector("x", "ReadOnly"), count],
        "ReferenceConfig": {"K": 0},
        **changes,
    }
    space = {
        "TuningParameters": knobs or [knob("K", "[0, 1]")],
        "Conditions": [{"Expression": text, "Parameters": []} for text in conditions],
    }
    Path("k.cc").write_text(source or SCALE % body)
    document = {"ConfigurationSpace": space, "KernelSpecification": kernel}
    Path("k.json").write_text(json.dumps(document, indent=1))
    return document


def run(*arguments, **options):
    command = [BIN / "hone", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def answer(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments):
    result = run(*arguments)
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


def outcomes():
    """Of the search, by the value of K."""
    trials = [each for each in answer("trials")["trials"] if each["phase"] == "search"]
    return {each["config"]["K"]: f"{each['status']}: {each['reason']}" for each in trials}
