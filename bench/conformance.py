"""Exports ONNX models with `hone`, calls each layer's kernel, and compares what it gives."""

import argparse
import ctypes
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

TYPES = {"f32": np.float32, "f16": np.float16, "s32": np.int32, "s8": np.int8, "u8": np.uint8}
# ONNX's own, for its cases.
RELATIVE = 1e-3
ABSOLUTE = 1e-7
# Of max|y - expected| / max|expected|, for a model's layer. An 8-bit tie may round either way.
MOST_ERROR = 1e-4
MOST_STEPS = 1


def hone(*arguments: str | Path) -> Json:
    done = subprocess.run(["hone", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    answer: Json = json.loads(done.stdout)
    return answer


def export(source: Path, folder: Path, options: list[str]) -> Json:
    return hone(
        "export", source, "--name", "net", "--out", folder, "--db", folder / "none.db", *options
    )


def aligned(size: int) -> Array:
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :]


def run_layer(folder: Path, manifest: Json, layer: Json, values: dict[str, Array]) -> Array:
    kernel = manifest["kernels"][layer["kernel"]]

    def load(tensor: Json) -> Array:
        source, dtype = layer["tensors"][tensor["role"]], TYPES[tensor["dtype"]]
        array = (
            np.fromfile(folder / source["file"], dtype)
            if "file" in source
            else values[source["value"]]
        )
        if array.nbytes != tensor["bytes"] or array.dtype != dtype:
            raise RuntimeError(f"the {tensor['role']} does not fit the kernel")
        return np.ascontiguousarray(array)

    def address(array: Array) -> ctypes.c_void_p:
        return ctypes.c_void_p(array.ctypes.data)

    def addresses(arrays: list[Array]) -> ctypes.Array[ctypes.c_void_p]:
        return (ctypes.c_void_p * len(arrays))(*map(address, arrays))

    constants, inputs = ([load(each) for each in kernel[kind]] for kind in ("constants", "inputs"))
    packed, workspace = aligned(kernel["packed_bytes"]), aligned(kernel["workspace_bytes"])
    output = np.zeros(math.prod(kernel["output"]["shape"]), TYPES[kernel["output"]["dtype"]])
    library = ctypes.CDLL(str(folder / "libnet.so"))
    library[kernel["prefix"] + "_pack"](addresses(constants), address(packed))
    library[kernel["prefix"] + "_run"](
        addresses(inputs), address(packed), address(output), address(workspace)
    )
    return output


def check_case(case: Path, work: Path) -> None:
    """All inputs but the first become constants, as they are in a trained model."""
    model = onnx.load(case / "model.onnx")
    tensors = [
        onnx.load_tensor(case / f"test_data_set_0/input_{i}.pb")
        for i in range(len(model.graph.input))
    ]
    for tensor, declared in zip(tensors, model.graph.input, strict=True):
        tensor.name = declared.name
    model.graph.initializer.extend(tensors[1:])
    onnx.save(model, work / "case.onnx")
    manifest = export(work / "case.onnx", work / case.name, [])
    layer = manifest["models"][0]["layers"][0]
    if "note" in layer:
        raise RuntimeError(layer["note"])
    output = run_layer(
        work / case.name, manifest, layer, {tensors[0].name: onnx.numpy_helper.to_array(tensors[0])}
    )
    expected = onnx.numpy_helper.to_array(
        onnx.load_tensor(case / "test_data_set_0/output_0.pb")
    ).ravel()
    exact = expected.dtype.kind != "f"
    if output.shape != expected.shape or not np.allclose(
        output, expected, 0 if exact else RELATIVE, ABSOLUTE
    ):
        raise RuntimeError(f"WRONG: {output} is not {expected}")


def all_values(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> dict[str, Array]:
    """What ONNX Runtime computes for seeded inputs, with no node fused or left out."""
    random = np.random.default_rng(0)
    held = {tensor.name: tensor for tensor in model.graph.initializer}
    values: dict[str, Array] = {}
    for declared in (each for each in model.graph.input if each.name not in held):
        stated = declared.type.tensor_type
        shape = shapes.get(declared.name, [size.dim_value or 1 for size in stated.shape.dim])
        stated.ClearField("shape")
        values[declared.name] = random.random(shape).astype(
            onnx.helper.tensor_dtype_to_np_dtype(stated.elem_type)
        )
    for tensor in filter(onnx.external_data_helper.uses_external_data, held.values()):
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(np.zeros(tensor.dims, np.float32), tensor.name)
        )
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.value_info[:], model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    values |= zip(names, session.run(names, values), strict=True)
    # Its sigmoid is good only to about 1e-7, which is all of an output that is near zero.
    for node in (each for each in model.graph.node if each.op_type == "Sigmoid"):
        given = values[node.input[0]]
        values[node.output[0]] = np.exp(-np.logaddexp(0, -given.astype(float))).astype(given.dtype)
    return values | {name: onnx.numpy_helper.to_array(tensor) for name, tensor in held.items()}


def convolution_macs(model: onnx.ModelProto, values: dict[str, Array]) -> Iterator[int]:
    for node in model.graph.node:
        if node.op_type in ("Conv", "ConvInteger", "ConvTranspose", "QLinearConv"):
            weights = values[node.input[3 if node.op_type == "QLinearConv" else 1]]
            each = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
            yield values[each].size * math.prod(weights.shape[1:])


def check_model(path: Path, shapes: dict[str, list[int]], work: Path) -> str:
    options = [
        f"--input-shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()
    ]
    listed = hone("workloads", path, *options)
    if untuned := listed["models"][0]["untuned"]:
        raise RuntimeError(f"not imported: {untuned}")
    model = onnx.load(path, load_external_data=False)
    has_weights = not any(
        map(onnx.external_data_helper.uses_external_data, model.graph.initializer)
    )
    values = all_values(model, shapes)
    counted = list(convolution_macs(model, values))
    ours = [
        each["macs"]
        for each in listed["workloads"]
        for _ in range(each["count"])
        if not each["workload"].startswith("gemm")
    ]
    if sorted(ours) != sorted(counted):
        raise RuntimeError(f"WRONG: {sum(ours)} MACs, and not {sum(counted)}")
    summary = f"{sum(ours):,} MACs in {len(ours)} convolutions"

    # An export holds each kernel to Hone's own reference.
    folder = work / path.stem
    if not has_weights:
        (work / "list.json").write_text(json.dumps(listed))
        return (
            f"{summary}; {len(export(work / 'list.json', folder, [])['kernels'])} kernels verified"
        )
    manifest = export(path, folder, options)
    worst = 0.0
    for layer in manifest["models"][0]["layers"]:
        output = run_layer(folder, manifest, layer, values)
        expected = values[layer["tensors"]["output"]["value"]].ravel()
        gap = float(np.abs(output.astype(np.float64) - expected).max())
        most: float = MOST_STEPS
        if expected.dtype.kind == "f":
            gap, most = gap / (float(np.abs(expected).max()) or 1), MOST_ERROR
        if not gap <= most:
            raise RuntimeError(f"WRONG: {layer['name']} is off by {gap:.2g}")
        worst = max(worst, gap)
    return f"{summary}; {len(manifest['models'][0]['layers'])} layers within {worst:.1e}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--cases", type=Path, metavar="FOLDER", help="of ONNX's node tests")
    parser.add_argument("--input-shape", action="append", default=[], metavar="MODEL:NAME=AxB...")
    arguments = parser.parse_args()
    shapes: dict[str, dict[str, list[int]]] = {}
    for given in arguments.input_shape:
        model, _, rest = given.partition(":")
        name, _, sizes = rest.rpartition("=")
        shapes.setdefault(model, {})[name] = [int(size) for size in sizes.split("x")]

    failed = False
    with tempfile.TemporaryDirectory() as work:
        cases = sorted(arguments.cases.iterdir()) if arguments.cases else []
        passed = 0
        for case in cases:
            try:
                check_case(case, Path(work))
                passed += 1
            except RuntimeError as error:
                print(f"{case.name}: {error}")
                failed |= str(error).startswith("WRONG")
        print(f"{passed} of {len(cases)} cases pass", flush=True)
        for path in arguments.models:
            try:
                print(
                    f"{path.stem}: {check_model(path, shapes.get(path.stem, {}), Path(work))}",
                    flush=True,
                )
            except RuntimeError as error:
                print(f"{path.stem}: {error}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
