"""OpenVINO, less the share of the time that its own profile gives to changes of layout."""

from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from contest.problem import Array, Problem
from contest.serve import Way, serve

# These nodes only bring tensors to the layer and take them away.
CARRIERS = {"Reorder", "Transpose", "Reshape", "Parameter", "Result", "Input", "Output", "Convert"}
WARMING_RUNS = 3


def convolution(problem: Problem, x: Any, weights: Any) -> Any:
    before, after = ([pad[side] for pad in problem.pads] for side in (0, 1))
    settings = {"strides": list(problem.strides), "dilations": list(problem.dilations)}
    settings |= {"pads_begin": before, "pads_end": after}
    if problem.transposed:
        kind = ops.convolution_backprop_data
        kind = ops.group_convolution_backprop_data if problem.groups > 1 else kind
        return kind(x, weights, output_padding=list(problem.output_pads), **settings)
    return (ops.group_convolution if problem.groups > 1 else ops.convolution)(
        x, weights, **settings
    )


def model_of(problem: Problem, channels_last: bool) -> tuple[Any, list[Array]]:
    """Gives the model and what it is to be fed."""
    w = problem.w
    if problem.groups > 1:
        w = w.reshape(problem.groups, -1, *w.shape[1:])
    turned = not problem.is_conv and not problem.constant and not w.flags.c_contiguous
    w = np.ascontiguousarray(w.swapaxes(-1, -2) if turned else w)
    feeds = [np.moveaxis(problem.x, 1, -1) if channels_last else problem.x]
    feeds += [] if problem.constant else [w]
    parameters = [ops.parameter(list(each.shape), np.float32) for each in feeds]
    x, weights = parameters[0], ops.constant(w) if problem.constant else parameters[1]
    last = problem.x.ndim - 1
    if channels_last:
        x = ops.transpose(x, np.array([0, last, *range(1, last)]))
    y = (
        convolution(problem, x, weights)
        if problem.is_conv
        else ops.matmul(x, weights, False, turned)
    )
    if problem.bias is not None:
        y = ops.add(y, ops.constant(problem.bias.reshape(1, -1, *[1] * len(problem.strides))))
    if problem.activation != "none":
        y = ops.relu(y) if problem.activation == "relu" else ops.clamp(y, 0, 6)
    if channels_last:
        y = ops.transpose(y, np.array([0, *range(2, last + 1), 1]))
    return openvino.Model([y], parameters), feeds


def way_of(problem: Problem, threads: int, channels_last: bool) -> Way:
    model, feeds = model_of(problem, channels_last)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERF_COUNT": True,
    }
    request = CORE.compile_model(model, "CPU", settings).create_infer_request()
    for tensor, values in zip(request.input_tensors, feeds, strict=True):
        tensor.data[...] = values
    # The binding below the public method converts no arguments, which costs less and varies less.
    infer = super(openvino.InferRequest, request).infer

    runs = 0

    def run() -> None:
        nonlocal runs
        runs += 1
        infer({}, True, False)

    def spent() -> Array:
        """Gives the time of the layer and that of its carriers, in all runs so far."""
        times = np.zeros(2)
        for node in request.profiling_info:
            times[int(node.node_type in CARRIERS)] += node.real_time.total_seconds() * runs
        return times

    def own_share() -> float:
        own, carried = (spent() - while_warming).clip(0)
        return float(own / (own + carried)) if own else 1

    def output() -> Array:
        values: Array = request.get_output_tensor().data
        return np.moveaxis(values, -1, 1) if channels_last else values

    for _ in range(WARMING_RUNS):
        run()
    while_warming = spent()
    return Way("nhwc" if channels_last else "plain", run, output, own_share)


def ways_of(problem: Problem, threads: int) -> list[Way]:
    if not problem.is_float:
        return []
    return [
        way_of(problem, threads, last) for last in ([False, True] if problem.is_conv else [False])
    ]


if __name__ == "__main__":
    CORE = openvino.Core()
    serve(openvino.__version__.split("-")[0], ways_of)
