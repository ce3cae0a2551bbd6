"""Holds `hone run` to ONNX's node cases, and to ONNX Runtime on whole models."""

import argparse
import collections
import os
import re
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from .runtimes import Array, Feeds, onnx_runtime_plain

ERROR_BOUND = 1e-4
OLDEST_OPSET = 7
# ONNX's cases allow 1e-7 beside a relative error, which is less than a float32 sum's rounding.
ABSOLUTE_OF_LARGEST = 1e-6


class RefusedError(Exception):
    pass


def run(model: Path, feeds: Feeds, work: Path) -> dict[str, Array]:
    arrays: dict[str, Any] = feeds
    np.savez(work / "in.npz", **arrays)
    command: list[str | Path] = ["hone", "run", model, "--db", work / "none.db"]
    command += ["--inputs", work / "in.npz", "--outputs", work / "out.npz"]
    for name, array in feeds.items():
        if array.ndim > 0 and array.size > 0:
            command.append(f"--input-shape={name}={'x'.join(map(str, array.shape))}")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        message = done.stderr.replace(str(model), "").strip()
        raise (RefusedError if done.returncode == 2 else RuntimeError)(message)
    return dict(np.load(work / "out.npz"))


def run_case(case: Any, work: Path) -> dict[str, Array]:
    """Inputs become constants, from the last, until Hone takes it: sizes cannot be a call's."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for imported in model.opset_import:
        if imported.domain == "":
            imported.version = max(imported.version, OLDEST_OPSET)
    names = [declared.name for declared in model.graph.input]
    feeds = dict(zip(names, map(array_of, case.data_sets[0][0]), strict=True))
    while True:
        onnx.save(model, work / "case.onnx")
        try:
            return run(work / "case.onnx", feeds, work)
        except RefusedError as error:
            if not feeds or (len(feeds) == 1 and "constant" not in str(error)):
                raise
        name, array = feeds.popitem()
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))


def array_of(value: Any) -> Array:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "fiub":
        raise RefusedError("a .npz file cannot hold its inputs or outputs")
    return np.asarray(value)


def verdict_on(case: Any) -> tuple[str, str]:
    try:
        expected = [array_of(each) for each in case.data_sets[0][1]]
        with tempfile.TemporaryDirectory() as work:
            outputs = run_case(case, Path(work))
    except RefusedError as error:
        by_name = re.search("no kernels for this operator|runs no loops|cannot hold", str(error))
        return "outside" if by_name else "refused", str(error)
    except RuntimeError as error:
        return "wrong", str(error)
    for declared, due in zip(case.model.graph.output, expected, strict=True):
        own = outputs[declared.name]
        if own.shape != due.shape or own.dtype != due.dtype:
            return "wrong", f"{own.dtype}{own.shape} is not {due.dtype}{due.shape}"
        if due.dtype.kind == "f":
            largest = np.abs(due[np.isfinite(due)]).max(initial=0)
            absolute = max(case.atol, ABSOLUTE_OF_LARGEST * largest)
            agrees = np.allclose(own, due, case.rtol, absolute, equal_nan=True)
        else:
            agrees = np.array_equal(own, due)
        if not agrees:
            return "wrong", f"{own.ravel()[:8]} is not {due.ravel()[:8]}"
    return "passed", ""


def check_cases(pattern: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if re.search(pattern, case.name)]
    counts: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for case, (verdict, reason) in zip(cases, pool.map(verdict_on, cases), strict=True):
            counts[verdict] += 1
            if verdict != "passed":
                print(f"{verdict} {case.name}: {' '.join(reason.split())}", flush=True)
    print(f"ONNX {onnx.__version__}: {dict(counts)}")
    return counts["wrong"] == 0


def check_model(path: Path, shapes: dict[str, list[int]]) -> bool:
    graph = onnx.load(path).graph
    held = {tensor.name for tensor in graph.initializer}
    random = np.random.default_rng(0)
    feeds = {}
    for declared in (each for each in graph.input if each.name not in held):
        stated = declared.type.tensor_type
        shape = shapes.get(declared.name, [size.dim_value or 1 for size in stated.shape.dim])
        dtype = onnx.helper.tensor_dtype_to_np_dtype(stated.elem_type)
        feeds[declared.name] = (random.random(shape) * (1 if dtype.kind == "f" else 2)).astype(
            dtype
        )
    with tempfile.TemporaryDirectory() as work:
        try:
            outputs = run(path, feeds, Path(work))
        except (RefusedError, RuntimeError) as error:
            print(f"{path.stem}: {error}", flush=True)
            return False
    call, results = onnx_runtime_plain(path, feeds, 1)
    call()
    worst = max(
        float(np.abs(1.0 * outputs[declared.name] - due).max() / (np.abs(due).max() or 1))
        for declared, due in zip(graph.output, results(), strict=True)
    )
    print(f"{path.stem}: within {worst:.1e} of ONNX Runtime's largest output", flush=True)
    return worst <= ERROR_BOUND


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--cases", nargs="?", const="", metavar="PATTERN", help="of their names")
    parser.add_argument("--input-shape", action="append", default=[], metavar="MODEL:NAME=AxB...")
    options = parser.parse_args()
    shapes: dict[str, dict[str, list[int]]] = collections.defaultdict(dict)
    for given in options.input_shape:
        model, _, rest = given.partition(":")
        name, _, sizes = rest.rpartition("=")
        shapes[model][name] = [int(size) for size in sizes.split("x")]
    verdicts = [check_model(path, shapes[path.stem]) for path in options.models]
    if options.cases is not None:
        verdicts.append(check_cases(options.cases))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
