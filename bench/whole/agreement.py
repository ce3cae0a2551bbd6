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
EVERY_OPERATOR: Any = None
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


def runnable(case: Any) -> tuple[onnx.ModelProto, Feeds]:
    """A case in float64 is taken in float32, unless it casts."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for imported in model.opset_import:
        if imported.domain == "":
            imported.version = max(imported.version, OLDEST_OPSET)
    names = [declared.name for declared in model.graph.input]
    feeds = dict(zip(names, map(array_of, case.data_sets[0][0]), strict=True))
    if not any(node.op_type.startswith("Cast") for node in model.graph.node):
        for declared in model.graph.input:
            if feeds[declared.name].dtype == np.float64:
                declared.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
                feeds[declared.name] = feeds[declared.name].astype(np.float32)
    return model, feeds


def run_case(case: Any, work: Path) -> dict[str, Array]:
    """Inputs become constants, from the last, until Hone takes it: sizes cannot be a call's."""
    model, feeds = runnable(case)
    while True:
        onnx.save(model, work / "case.onnx")
        try:
            return run(work / "case.onnx", feeds, work)
        except RefusedError as error:
            is_empty = any(array.size == 0 for array in feeds.values())
            if not feeds or (len(feeds) == 1 and "constant" not in str(error) and not is_empty):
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
    own = [outputs[declared.name] for declared in case.model.graph.output]
    if not (reason := difference(case, own, expected)):
        return "passed", ""
    model, feeds = runnable(case)
    call, results = onnx_runtime_plain(model.SerializeToString(), feeds, 1)
    call()
    return "wrong" if difference(case, own, results()) else "as ONNX Runtime", reason


def difference(case: Any, outputs: list[Array], expected: list[Array]) -> str:
    for own, due in zip(outputs, expected, strict=True):
        if own.shape != due.shape or own.dtype != ("f4" if due.dtype == "f8" else due.dtype):
            return f"{own.dtype}{own.shape} is not {due.dtype}{due.shape}"
        if due.dtype.kind == "f":
            largest = np.abs(due[np.isfinite(due)]).max(initial=0)
            absolute = max(case.atol, ABSOLUTE_OF_LARGEST * largest)
            agrees = np.allclose(own, due, case.rtol, absolute, equal_nan=True)
        else:
            agrees = np.array_equal(own, due)
        if not agrees:
            return f"{own.ravel()[:8]} is not {due.ravel()[:8]}"
    return ""


def check_cases(pattern: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        cases = [
            case for case in collect_testcases(EVERY_OPERATOR) if re.search(pattern, case.name)
        ]
    counts: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for case, (verdict, reason) in zip(cases, pool.map(verdict_on, cases), strict=True):
            counts[verdict] += 1
            if verdict != "passed":
                print(f"{verdict} {case.name}: {' '.join(reason.split())}", flush=True)
    print(f"ONNX {onnx.__version__}: {dict(counts)}")
    return counts["wrong"] == 0


def without_last_sigmoids(graph: onnx.GraphProto) -> set[str]:
    """ONNX Runtime's sigmoid is good only to 1e-7, which is all of an output that is near zero."""
    producers = {node.output[0]: node for node in graph.node}
    outputs = set()
    for declared in graph.output:
        node = producers.get(declared.name)
        while node and node.op_type in ("Squeeze", "Reshape", "Identity"):
            node = producers.get(node.input[0])
        if node and node.op_type == "Sigmoid":
            node.op_type = "Identity"
            outputs.add(declared.name)
    return outputs


def with_unsigned_weights(graph: onnx.GraphProto) -> None:
    """Without VNNI, ONNX Runtime's sums of signed weights saturate. These have the same values."""
    products = [node for node in graph.node if node.op_type in ("QLinearConv", "QLinearMatMul")]
    names = {node.input[place] for node in products for place in (3, 5)}
    for tensor in graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            moved = onnx.numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(moved), tensor.name))


def check_model(path: Path, shapes: dict[str, list[int]]) -> bool:
    model = onnx.load(path)
    graph = model.graph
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
    # ONNX Runtime would hold the given shapes to those that the model states.
    del graph.value_info[:]
    for declared in (each for each in (*graph.input, *graph.output) if each.name not in held):
        declared.type.tensor_type.ClearField("shape")
    squashed = without_last_sigmoids(graph)
    with_unsigned_weights(graph)
    call, results = onnx_runtime_plain(model.SerializeToString(), feeds, 1)
    call()
    expected = [
        np.exp(-np.logaddexp(0, -due.astype(float))) if declared.name in squashed else due
        for declared, due in zip(graph.output, results(), strict=True)
    ]
    worst = max(
        float(np.abs(1.0 * outputs[declared.name] - due).max() / (np.abs(due).max() or 1))
        for declared, due in zip(graph.output, expected, strict=True)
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
