"""ncnn, one layer at a time on tensors that are already packed, with each of its algorithms."""

import io
import struct
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from contest.problem import Array, Problem
from contest.serve import Way, serve

WINOGRADS = ["winograd23", "winograd43", "winograd63"]
CLIPS: dict[str, dict[int, Any]] = {
    "none": {},
    "relu": {9: 1},
    "relu6": {9: 3, -23310: "2,0.0,6.0"},
}
INT8_TAG = 0x000D4B38
FLOAT_LANES = [16, 8, 4] if "avx512f" in Path("/proc/cpuinfo").read_text() else [8, 4]


@dataclass(frozen=True)
class Layer:
    kind: str
    settings: dict[int, Any]
    weights: Array | None
    plain: tuple[Array, ...] = ()  # Floats that follow the weights.

    def stored(self) -> bytes:
        file = io.BytesIO()
        if self.weights is not None:
            file.write(struct.pack("<I", INT8_TAG if self.weights.dtype == np.int8 else 0))
            file.write(self.weights.tobytes() + bytes(-self.weights.nbytes % 4))
        for values in self.plain:
            file.write(values.astype(np.float32).tobytes())
        return file.getvalue()


def with_epilogue(layer: Layer, problem: Problem, bias_key: int, scales: list[int]) -> Layer:
    """`scales` are the lengths of the arrays of scales that the layer reads for integers."""
    if not problem.is_float:
        ones = tuple(np.ones(length) for length in scales)
        return replace(layer, settings=layer.settings | {8: 1}, plain=ones)
    clip = CLIPS[problem.activation]
    bias = () if problem.bias is None else (problem.bias,)
    return replace(layer, settings=layer.settings | clip | {bias_key: len(bias)}, plain=bias)


def conv_layer(problem: Problem) -> Layer:
    w, rank = problem.w, problem.w.ndim - 2
    if problem.transposed:
        by_group = w.reshape(problem.groups, -1, *w.shape[1:]).swapaxes(1, 2)
        w = by_group.reshape(-1, *by_group.shape[2:])
    settings = {0: len(w), 6: w.size, 7: problem.groups}
    for axis, (before, after) in zip(
        (0, 10, 20), [(4, 15), (14, 16), (24, 17)][:rank], strict=False
    ):
        at = -1 - axis // 10
        settings |= {axis + 1: w.shape[at], axis + 2: problem.dilations[at]}
        settings |= {axis + 3: problem.strides[at]}
        settings |= {before: problem.pads[at][0], after: problem.pads[at][1]}
        if problem.transposed:
            settings[18 + axis // 10] = problem.output_pads[at]
    kind = "Deconvolution" if problem.transposed else "Convolution"
    kind += ("DepthWise" if problem.groups > 1 else "") + ["1D", "", "3D"][rank - 1]
    scales = [problem.groups if problem.groups > 1 else len(w), 1]
    return with_epilogue(Layer(kind, settings, w), problem, 5, scales)


class Loaded:
    """A net of one layer."""

    def __init__(self, layer: Layer, inputs: int, threads: int, algorithm: str) -> None:
        self.net = ncnn.Net()
        self.options = options = self.net.opt
        self.pools = [ncnn.PoolAllocator(), ncnn.PoolAllocator()]
        options.blob_allocator, options.workspace_allocator = self.pools
        options.num_threads = threads
        for name in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(options, f"use_{name}", False)
        options.use_winograd_convolution = algorithm in WINOGRADS
        for name in [*WINOGRADS, "sgemm"]:
            setattr(options, f"use_{name}_convolution", name == algorithm)

        lines = [f"Input in{i} 0 1 in{i}" for i in range(inputs)]
        blobs = " ".join(f"in{i}" for i in range(inputs))
        settings = " ".join(f"{key}={value}" for key, value in layer.settings.items())
        lines.append(f"{layer.kind} layer {inputs} 1 {blobs} out {settings}")
        self.net.load_param_mem(f"7767517\n{len(lines)} {len(lines)}\n" + "\n".join(lines) + "\n")
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(layer.stored())
            self.net.load_model(file.name)
        self.layer = self.net.layers()[-1]
        self.result = ncnn.Mat()

    def packed(self, values: Array) -> Any:
        """As a net would hand it to the layer."""
        dense = np.ascontiguousarray(values)  # A Mat does not keep it alive.
        sizes = [8] if dense.dtype == np.int8 else FLOAT_LANES
        fitting = [size for size in sizes if len(dense) % size == 0]
        lanes = fitting[0] if fitting and self.layer.support_packing else 1
        return ncnn.convert_packing(ncnn.Mat(dense).clone(), lanes, self.options).clone()

    def run(self, inputs: list[Any]) -> None:
        if len(inputs) == 1:
            # By name, or the binding would take a Mat for a list of them.
            status = self.layer.forward(
                bottom_blob=inputs[0], top_blob=self.result, opt=self.options
            )
        else:
            with self.net.create_extractor() as extractor:
                for i, values in enumerate(inputs):
                    extractor.input(f"in{i}", values)
                status = extractor.extract("out", self.result)
        if status != 0:
            raise RuntimeError(f"ncnn's {self.layer.type} returned {status}")

    def output(self, inputs: list[Any]) -> Array:
        self.run(inputs)
        return np.array(ncnn.convert_packing(self.result, 1, self.options))


def way_of(layer: Layer, calls: list[list[Array]], threads: int, algorithm: str = "") -> Way:
    """ncnn has no batches, so each image is a call."""
    loaded = Loaded(layer, len(calls[0]), threads, algorithm)
    packed = [[loaded.packed(values) for values in inputs] for inputs in calls]

    def run() -> None:
        for inputs in packed:
            loaded.run(inputs)

    return Way(
        f"{layer.kind} {algorithm}".strip(),
        run,
        lambda: np.stack([loaded.output(inputs) for inputs in packed]),
    )


def signed_ways(problem: Problem, threads: int) -> list[Way]:
    """Integer sums come back as floats."""
    x, w = problem.x, problem.w
    if problem.is_conv:
        plain = w.shape[2:] == (3, 3) and {*problem.strides, *problem.dilations} == {1}
        plain = plain and not problem.transposed
        algorithms = ["direct", *(["sgemm"] if w.ndim == 4 else []), *(WINOGRADS if plain else [])]
        images = [[image] for image in x]
        return [way_of(conv_layer(problem), images, threads, each) for each in algorithms]
    if x.ndim == 3 or not problem.constant:
        turned = not w.flags.c_contiguous
        both = [x, w.swapaxes(-1, -2) if turned else w]
        return [way_of(Layer("MatMul", {0: int(turned)}, None), [both], threads)]
    k, n = w.shape
    dense = with_epilogue(Layer("InnerProduct", {0: n, 2: w.size}, w.T), problem, 1, [n, 1])
    ways = [way_of(dense, [[x[0] if len(x) == 1 else x]], threads)]
    if problem.is_float:
        gemm = Layer("Gemm", {5: 1, 6: 1, 8: n, 9: k, 10: -1}, w)
        return [*ways, way_of(gemm, [[x]], threads)]
    # Its Gemm quantises its input on each call, so a pointwise convolution stands in.
    conv = Problem(
        x.T[None, :, None],
        w.T[..., None, None],
        None,
        "none",
        True,
        True,
        (1, 1),
        (1, 1),
        ((0, 0),) * 2,
    )
    way = way_of(conv_layer(conv), [[conv.x[0]]], threads, "sgemm")
    return [*ways, replace(way, output=lambda: way.output().reshape(n, -1).T)]


def ways_of(problem: Problem, threads: int) -> list[Way]:
    if problem.is_conv and not problem.constant:
        return []
    if problem.is_float:
        return signed_ways(problem, threads)
    if problem.x.ndim != (4 if problem.is_conv else 2) or not problem.constant:
        return []
    # ncnn's integers are signed, and within 127. So unsigned inputs are halved.
    factor = 2 if problem.x.dtype == np.uint8 else 1
    ways = signed_ways(replace(problem, x=(problem.x // factor).astype(np.int8)), threads)

    def restored(way: Way) -> Way:
        return replace(way, output=lambda: problem.finish(way.output() * factor))

    return [restored(way) for way in ways]


if __name__ == "__main__":
    serve(ncnn.__version__, ways_of, way_of(Layer("ReLU", {}, None), [[np.zeros(1, "f4")]], 1))
