"""Single layers of transformers as ONNX files, and the peers that run them without ONNX."""

import ctypes
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .runtimes import Feeds, Runner, session

HEADS = 12
HEAD_SIZE = 64
BLOCK = 32


def _model(node: onnx.NodeProto, shapes: dict[str, Any], **constants: Any) -> onnx.ModelProto:
    """The last of `shapes` is the output's."""
    *inputs, output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    held = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "layer", inputs, [output], held)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def attention_file(path: Path, is_causal: bool) -> Path:
    node = helper.make_node("Attention", list("qkv"), ["y"], is_causal=int(is_causal))
    onnx.save(_model(node, {name: [1, HEADS, "length", HEAD_SIZE] for name in "qkvy"}), path)
    return path


def _is_causal(path: Path) -> bool:
    return bool(onnx.load(path).graph.node[0].attribute[0].i)


def torch_attention(path: Path, feeds: Feeds, threads: int) -> Runner:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    query, key, value = (torch.from_numpy(feeds[name]) for name in "qkv")
    is_causal = _is_causal(path)

    def run() -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=is_causal
        )

    return run, lambda: [run().numpy()]


def multi_head_attention(path: Path, feeds: Feeds, threads: int) -> Runner:
    """This is ONNX Runtime's own operator. Its heads are put side by side for free."""
    node = helper.make_node(
        "MultiHeadAttention",
        list("qkv"),
        ["y"],
        domain="com.microsoft",
        num_heads=HEADS,
        unidirectional=int(_is_causal(path)),
    )
    model = _model(node, {name: [1, "length", HEADS * HEAD_SIZE] for name in "qkvy"})
    rows = {name: x.swapaxes(1, 2).reshape(1, -1, HEADS * HEAD_SIZE) for name, x in feeds.items()}
    run, outputs = session(model.SerializeToString(), rows, threads)
    return run, lambda: [outputs()[0].reshape(1, -1, HEADS, HEAD_SIZE).swapaxes(1, 2)]


def four_bit_file(path: Path, n: int, k: int, level: int) -> Path:
    """The scales are exact in float16, so Q4_0 holds the same weights."""
    random = np.random.default_rng(0)
    weights = random.integers(0, 256, (n, k // BLOCK, BLOCK // 2), np.uint8)
    scales = random.uniform(0.002, 0.01, (n, k // BLOCK)).astype(np.float16).astype(np.float32)
    sizes: dict[str, Any] = {"N": n, "K": k, "bits": 4, "block_size": BLOCK}
    node = helper.make_node(
        "MatMulNBits", list("xws"), ["y"], domain="com.microsoft", accuracy_level=level, **sizes
    )
    onnx.save(_model(node, {"x": ["m", k], "y": ["m", n]}, w=weights, s=scales), path)
    return path


def plain_read(path: Path, _feeds: Feeds, threads: int) -> Runner:
    """This reads as many bytes as the model's constants have, in huge pages."""
    import torch

    torch.set_num_threads(threads)
    size = sum(len(tensor.raw_data) for tensor in onnx.load(path).graph.initializer)
    return torch.from_numpy(np.ones(size // 4, np.float32)).sum, list


class _Arena(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("is_bare", ctypes.c_bool))


def ggml(path: Path, feeds: Feeds, threads: int) -> Runner:
    """This is llama.cpp's product by Q4_0, with the weights repacked as it does for a model."""
    library = ctypes.CDLL(os.environ["HONE_GGML"])

    def call(name: str, *arguments: Any) -> ctypes.c_void_p:
        function = getattr(library, f"ggml_{name}")
        function.restype = ctypes.c_void_p
        sized = (ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments)
        return ctypes.c_void_p(function(*sized))

    def extension(name: bytes, *signature: Any) -> Any:
        address = call("backend_reg_get_proc_address", registry, name)
        return ctypes.cast(address, ctypes.CFUNCTYPE(*signature))

    registry = call("backend_cpu_reg")
    device = call("backend_reg_dev_get", registry, 0)
    backend = call("backend_dev_init", device, None)
    extension(b"ggml_backend_set_n_threads", None, ctypes.c_void_p, ctypes.c_int)(backend, threads)
    kinds = extension(
        b"ggml_backend_dev_get_extra_bufts", ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p
    )(device)

    weights, scales = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    values = np.stack([weights & 15, weights >> 4], -1).reshape(*scales.shape, 2, BLOCK // 2)
    halves = scales.astype(np.float16)[..., None].view(np.uint8)
    blocks = np.concatenate([halves, values[..., 0, :] | values[..., 1, :] << 4], -1)
    (m, k), n = feeds["x"].shape, len(weights)
    f32, q4_0 = 0, 2
    held, computed = (call("init", _Arena(1 << 20, None, True)) for _ in range(2))
    w = call("new_tensor_2d", held, q4_0, k, n)
    x = call("new_tensor_2d", computed, f32, k, m)
    y = call("mul_mat", computed, w, x)
    call("backend_alloc_ctx_tensors_from_buft", held, ctypes.c_void_p(kinds[0]))
    call("backend_alloc_ctx_tensors", computed, backend)
    for tensor, array in ((w, blocks), (x, feeds["x"])):
        call("backend_tensor_set", tensor, ctypes.c_void_p(array.ctypes.data), 0, array.nbytes)
    graph = call("new_graph", computed)
    call("build_forward_expand", graph, y)

    def outputs() -> list[Any]:
        result = np.empty((m, n), np.float32)
        call("backend_tensor_get", y, ctypes.c_void_p(result.ctypes.data), 0, result.nbytes)
        return [result]

    return lambda: call("backend_graph_compute", backend, graph), outputs
