"""XNNPACK, as LiteRT's delegate runs a model of one layer. It takes floats on up to two axes."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from contest.problem import Array, Problem
from contest.serve import Way, serve

OPERATORS, OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions
ACTIVATIONS = {"none": 0, "relu": 1, "relu6": 3}


class Model:
    """A chain of operators, in LiteRT's format."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.feeds: dict[int, Array] = {}

    def tensor(self, shape: tuple[int, ...], kind: int = 0, buffer: int = 0) -> int:
        name = f"t{len(self.graph.tensors)}"
        self.graph.tensors.append(schema.TensorT(list(shape), kind, buffer, name))
        return len(self.graph.tensors) - 1

    def constant(self, values: Array) -> int:
        self.model.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        kind = schema.TensorType.INT32 if values.dtype == np.int32 else schema.TensorType.FLOAT32
        return self.tensor(values.shape, kind, len(self.model.buffers) - 1)

    def input(self, values: Array) -> int:
        number = self.tensor(values.shape)
        self.graph.inputs.append(number)
        self.feeds[number] = np.ascontiguousarray(values)
        return number

    def add(self, code: int, inputs: list[int], shape: tuple[int, ...], options: Any = None) -> int:
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        self.graph.outputs = [self.tensor(shape)]
        kind = getattr(OPTIONS, type(options).__name__[:-1]) if options else 0
        number = len(self.graph.operators)
        self.graph.operators.append(
            schema.OperatorT(number, inputs, self.graph.outputs, kind, options)
        )
        return int(self.graph.outputs[0])

    def stored(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def on_two_axes(problem: Problem) -> Problem:
    if len(problem.strides) == 2:
        return problem
    return replace(
        problem,
        x=problem.x[:, :, None],
        w=problem.w[:, :, None],
        strides=(1, *problem.strides),
        dilations=(1, *problem.dilations),
        pads=((0, 0), *problem.pads),
        output_pads=(0, *problem.output_pads),
    )


def conv_model(problem: Problem) -> Model:
    model, w = Model(), problem.w
    weights = model.constant if problem.constant else model.input
    image = np.moveaxis(problem.x, 1, -1)
    x = model.input(image)
    channels = w.shape[1] if problem.transposed else len(w)
    shape = (len(image), *problem.out_size, channels)
    bias = model.constant(np.zeros(channels, np.float32) if problem.bias is None else problem.bias)
    settings = {"strideH": problem.strides[0], "strideW": problem.strides[1]}
    settings["fusedActivationFunction"] = ACTIVATIONS[problem.activation]
    if problem.transposed:
        padding = schema.Padding.SAME if np.any(problem.pads) else schema.Padding.VALID
        inputs = [
            model.constant(np.array(shape, np.int32)),
            weights(w.transpose(1, 2, 3, 0)),
            x,
            bias,
        ]
        options = schema.TransposeConvOptionsT(padding, **settings)
        model.add(OPERATORS.TRANSPOSE_CONV, inputs, shape, options)
        return model
    if np.any(problem.pads):
        # XNNPACK folds this into the convolution.
        pads = np.array([(0, 0), *problem.pads, (0, 0)], np.int32)
        x = model.add(OPERATORS.PAD, [x, model.constant(pads)], tuple(image.shape + pads.sum(1)))
    settings |= {"dilationHFactor": problem.dilations[0], "dilationWFactor": problem.dilations[1]}
    if w.shape[1] == 1 and problem.groups > 1:
        settings["depthMultiplier"] = len(w) // problem.groups
        options = schema.DepthwiseConv2DOptionsT(schema.Padding.VALID, **settings)
        model.add(
            OPERATORS.DEPTHWISE_CONV_2D, [x, weights(w.transpose(1, 2, 3, 0)), bias], shape, options
        )
    else:
        options = schema.Conv2DOptionsT(schema.Padding.VALID, **settings)
        model.add(OPERATORS.CONV_2D, [x, weights(w.transpose(0, 2, 3, 1)), bias], shape, options)
    return model


def gemm_model(problem: Problem) -> Model:
    model, w = Model(), problem.w
    shape = (*problem.x.shape[:-1], w.shape[-1])
    x = model.input(problem.x)
    if problem.constant and w.ndim == 2:
        options = schema.FullyConnectedOptionsT(ACTIVATIONS[problem.activation])
        model.add(OPERATORS.FULLY_CONNECTED, [x, model.constant(w.T), -1], shape, options)
        return model
    turned = not w.flags.c_contiguous
    weights = (model.constant if problem.constant else model.input)(
        w.swapaxes(-1, -2) if turned else w
    )
    model.add(OPERATORS.BATCH_MATMUL, [x, weights], shape, schema.BatchMatMulOptionsT(adjY=turned))
    return model


def is_expressible(problem: Problem) -> bool:
    """LiteRT's transposed convolution has no groups or dilation, and chooses its own padding."""
    if not problem.is_float or len(problem.strides) > 2:
        return False
    if not problem.transposed:
        return True
    axes = zip(problem.w.shape[2:], problem.strides, problem.pads, strict=True)
    same = all(tuple(pad) == ((f - s) // 2, (f - s + 1) // 2) for f, s, pad in axes)
    is_plain = problem.groups == 1 and {*problem.dilations} == {1} and not any(problem.output_pads)
    return is_plain and (same or not np.any(problem.pads))


def ways_of(problem: Problem, threads: int) -> list[Way]:
    if not is_expressible(problem):
        return []
    model = conv_model(on_two_axes(problem)) if problem.is_conv else gemm_model(problem)
    interpreter = Interpreter(model_content=model.stored(), num_threads=threads)
    interpreter.allocate_tensors()
    # What the delegate leaves over runs in LiteRT's own kernels, which are not this peer.
    delegated = [each for each in interpreter._get_ops_details() if each["op_name"] == "DELEGATE"]
    if not any(model.graph.outputs[0] in each["outputs"] for each in delegated):
        return []
    for number, values in model.feeds.items():
        interpreter.set_tensor(number, values)

    def output() -> Array:
        y: Array = interpreter.get_tensor(model.graph.outputs[0])
        return (
            np.moveaxis(y, -1, 1).reshape(len(y), -1, *problem.out_size) if problem.is_conv else y
        )

    return [Way("delegate", interpreter.invoke, output)]


if __name__ == "__main__":
    copy = Problem(np.ones((1, 1), "f4"), np.ones((1, 1), "f4"), None, "none", True, False)
    serve(f"of LiteRT {version('ai-edge-litert')}", ways_of, ways_of(copy, 1)[0])
