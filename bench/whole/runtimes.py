"""Each way to run a model. Inputs and outputs are bound once, so a call only runs it."""

import ctypes
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Feeds = dict[str, Array]
Runner = tuple[Callable[[], object], Callable[[], list[Array]]]

DTYPES = {"f32": "f4", "f16": "f2", "s64": "i8", "s32": "i4", "s8": "i1", "u8": "u1", "bool": "?"}
ALIGNMENT = 64


def hone(folder: Path, feeds: Feeds, _threads: int) -> Runner:
    manifest = json.loads((folder / "manifest.json").read_text())
    library = ctypes.CDLL(str(folder / "libnet.so"))
    library.net_workspace_bytes.restype = ctypes.c_size_t
    model = ctypes.c_void_p()
    if library.net_open(bytes(folder / "net.weights"), ctypes.byref(model)) != 0:
        raise RuntimeError(f"{folder} does not open")
    memory = np.empty(library.net_workspace_bytes(model) + ALIGNMENT, np.uint8)
    inputs = [feeds[port["name"]] for port in manifest["inputs"]]
    sizes = {
        formula: size
        for port, array in zip(manifest["inputs"], inputs, strict=True)
        for formula, size in zip(port["shape"], array.shape, strict=True)
    }
    dims = (ctypes.c_int64 * len(manifest["dims"]))(
        *(sizes[dim["name"]] for dim in manifest["dims"])
    )
    outputs = [
        np.empty([sizes.get(size, size) for size in port["shape"]], DTYPES[port["dtype"]])
        for port in manifest["outputs"]
    ]
    given, wanted = (
        (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        for arrays in (inputs, outputs)
    )

    def run() -> None:
        workspace = ctypes.c_void_p(memory.ctypes.data + -memory.ctypes.data % ALIGNMENT)
        if library.net_run(model, dims, given, wanted, workspace) != 0:
            raise RuntimeError(f"{folder} does not run")

    return run, lambda: outputs


def database_of(path: Path, threads: int) -> Path:
    """This is where the model was compiled, if it was."""
    return path.with_name(f"{path.stem}-{threads}.db")


def library_of(path: Path, feeds: Feeds, threads: int) -> Runner:
    return hone(database_of(path, threads).with_suffix(""), feeds, threads)


def session(
    model: Path | bytes,
    feeds: Feeds,
    threads: int,
    optimises: bool = True,
    prepare: Callable[[Any], None] | None = None,
) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if prepare is not None:
        prepare(options)
    session = onnxruntime.InferenceSession(
        model, options, None if prepare else ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu


def onnx_runtime(path: Path, feeds: Feeds, threads: int) -> Runner:
    return session(path, feeds, threads)


def onnx_runtime_on_hone(path: Path, feeds: Feeds, threads: int) -> Runner:
    from hone.onnxruntime import enable

    source = database_of(path, threads) if database_of(path, threads).exists() else None
    return session(
        path, feeds, threads, prepare=lambda options: enable(options, source, verbose=True)
    )


def onnx_runtime_plain(path: Path | bytes, feeds: Feeds, threads: int) -> Runner:
    """This runs a QDQ model in floats, node by node, where no sum saturates."""
    return session(path, feeds, threads, optimises=False)


def onnx_runtime_fused(path: Path, feeds: Feeds, threads: int) -> Runner:
    """This is the model after ONNX Runtime's separate optimiser for transformers."""
    from onnxruntime.transformers.optimizer import optimize_model

    logging.disable(logging.WARNING)
    fused = optimize_model(str(path), "bert" if "input_ids" in feeds else "vit", opt_level=1)
    return session(fused.model.SerializeToString(), feeds, threads)


def openvino(path: Path, feeds: Feeds, threads: int, **more: int) -> Runner:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        **more,
    }
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in feeds.items()})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for name, array in feeds.items():
        request.get_tensor(name).data[...] = array
    return (
        lambda: request.infer(share_outputs=True),
        lambda: [tensor.data.copy() for tensor in request.output_tensors],
    )


def openvino_exact(path: Path, feeds: Feeds, threads: int) -> Runner:
    """By default it rounds the inputs of a product by compressed weights to int8."""
    return openvino(path, feeds, threads, DYNAMIC_QUANTIZATION_GROUP_SIZE=0)
