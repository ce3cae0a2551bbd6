"""TVM, running what tvm_tuning.py left in the problem's folder.

Each form of the problem has its weights prepared beforehand, and the layout that suits it.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tvm
from tvm import te, topi

from contest.problem import Array, Problem
from contest.serve import Way, serve


@dataclass(frozen=True)
class Form:
    name: str
    inputs: list[Array]
    define: Callable[..., Any]  # From placeholders to the sums, whose last axes are the channels.
    channels: tuple[int, ...] = (-1,)  # The shape of those.

    def function(self, problem: Problem) -> Any:
        tensors = [te.placeholder(each.shape, str(each.dtype)) for each in self.arrays(problem)]
        y = self.define(*tensors[:2])
        if problem.bias is not None:
            y = topi.add(y, tensors[2])
        if problem.activation != "none":
            y = topi.nn.relu(y) if problem.activation == "relu" else topi.clip(y, 0, 6)
        return te.create_prim_func([*tensors, y])

    def arrays(self, problem: Problem) -> list[Array]:
        bias = [] if problem.bias is None else [problem.bias.reshape(self.channels)]
        return [np.ascontiguousarray(each) for each in self.inputs + bias]


def block_of(channels: int) -> int:
    return next((size for size in (64, 32, 16, 8) if channels % size == 0), channels)


def product(problem: Problem, a: Any, b: Any) -> Any:
    return a * b if problem.is_float else a.astype("int32") * b.astype("int32")


def gemm_form(problem: Problem) -> Form:
    x, w = problem.x, problem.w
    depth, n = w.shape[-2:]
    k = te.reduce_axis((0, depth))
    if x.ndim == 2 and problem.constant:
        block = block_of(n)

        def packed(a: Any, b: Any) -> Any:
            return te.compute(
                (len(x), n // block, block),
                lambda i, j, lane: te.sum(product(problem, a[i, k], b[j, k, lane]), k),
            )

        return Form("packed", [x, w.reshape(depth, -1, block).swapaxes(0, 1)], packed, (-1, block))
    turned = not w.flags.c_contiguous

    def plain(a: Any, b: Any) -> Any:
        def element(*at: Any) -> Any:
            weight = b[(*at[:-2], at[-1], k) if turned else (*at[:-2], k, at[-1])]
            return te.sum(product(problem, a[(*at[:-1], k)], weight), k)

        return te.compute((*x.shape[:-1], n), element)

    return Form("plain", [x, w.swapaxes(-1, -2) if turned else w], plain)


def direct_form(problem: Problem) -> Form:
    x, w = np.moveaxis(problem.x, 1, -1), problem.w
    group_in, group_out = w.shape[1], len(w) // problem.groups
    block = block_of(len(w)) if group_in * group_out == 1 else block_of(group_out)
    packed = np.moveaxis(w.reshape(-1, block, *w.shape[1:]), (2, 1), (-2, -1))

    def define(image: Any, weights: Any) -> Any:
        if np.any(problem.pads):
            image = topi.nn.pad(image, *([0, *side, 0] for side in zip(*problem.pads, strict=True)))
        taps = [te.reduce_axis((0, side)) for side in w.shape[2:]]
        c = te.reduce_axis((0, group_in))

        def element(*at: Any) -> Any:
            n, *pixel, j, lane = at
            axes = zip(pixel, problem.strides, taps, problem.dilations, strict=True)
            source = [out * stride + tap * dilation for out, stride, tap, dilation in axes]
            group = j * block + lane if group_in * group_out == 1 else j * block // group_out
            value = image[(n, *source, group * group_in + c)]
            return te.sum(product(problem, value, weights[(j, *taps, c, lane)]), [*taps, c])

        return te.compute((len(x), *problem.out_size, len(w) // block, block), element)

    return Form("direct", [x, packed], define, (-1, block))


def winograd_form(problem: Problem) -> Form:
    """TOPI's, which transforms the weights on every run. That stage is cut out, and run here."""
    (top, bottom), (left, right) = problem.pads
    x, w = np.moveaxis(problem.x, 1, -1), problem.w.transpose(2, 3, 1, 0).copy()
    plain, compute, stages = te.placeholder(w.shape), te.compute, []

    def define(image: Any, transformed: Any) -> Any:
        def cutting(*arguments: Any, **named: Any) -> Any:
            tensor = compute(*arguments, **named)
            if tensor.name != "kernel_pack":
                return tensor
            stages.append(tensor)
            return tensor if transformed is None else transformed

        with mock.patch.object(te, "compute", cutting):
            pads = (top, left, bottom, right)
            return topi.nn.conv2d_winograd_nhwc(image, plain, (1, 1), pads, (1, 1), "float32")

    define(te.placeholder(x.shape), None)
    weights = tvm.runtime.empty([int(side) for side in stages[0].shape])
    tvm.compile(te.create_prim_func([plain, stages[0]]), "llvm")(tvm.runtime.tensor(w), weights)
    return Form("winograd", [x, weights.numpy()], define)


def forms_of(problem: Problem) -> list[Form]:
    if not problem.is_conv:
        return [gemm_form(problem)]
    plain = {*problem.strides, *problem.dilations, problem.groups} == {1}
    if plain and problem.is_float and problem.w.shape[2:] == (3, 3):
        return [direct_form(problem), winograd_form(problem)]
    return [direct_form(problem)]


def way_of(problem: Problem, form: Form, module: Any) -> Way:
    arrays = [tvm.runtime.tensor(each) for each in form.arrays(problem)]
    result = form.function(problem).params[-1]
    output = tvm.runtime.empty([int(side) for side in result.shape], str(result.dtype))
    main = module["main"]

    def channels_first() -> Array:
        y: Array = output.numpy()
        if not problem.is_conv:
            return y
        return np.moveaxis(y.reshape(len(problem.x), *problem.out_size, -1), -1, 1)

    return Way(form.name, lambda: main(*arrays, output), channels_first)


def ways_of(problem: Problem, _threads: int) -> list[Way]:
    forms, folder = forms_of(problem), Path(sys.argv[1])
    if problem.x.shape[-2:] == problem.w.shape[-2:] == (1, 1) and problem.w.size == problem.x.size:
        return [way_of(problem, forms[0], tvm.compile(forms[0].function(problem), "llvm").mod)]
    files = [(form, folder / f"{form.name}.so") for form in forms]
    return [
        way_of(problem, form, tvm.runtime.load_module(str(file)))
        for form, file in files
        if file.exists()
    ]


if __name__ == "__main__":
    serve(tvm.__version__, ways_of)
