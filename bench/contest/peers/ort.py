"""ONNX Runtime, on the graph that its optimiser makes, less the changes of layout."""

import os
import tempfile
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from contest.problem import Array, Problem, aligned
from contest.serve import Way, serve

CORES = sorted(os.sched_getaffinity(0))


def model_of(problem: Problem) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """With what it is to be fed. On integers the epilogue is left out."""
    feeds: dict[str, Array] = {"x": problem.x}
    constants: dict[str, Array] = {}
    (constants if problem.constant else feeds)["w"] = problem.w
    inputs, kind = ["x", "w"], "Conv" if problem.is_conv else "MatMul"
    settings: dict[str, Any] = {}
    if problem.is_conv:
        pads = [pad[side] for side in (0, 1) for pad in problem.pads]
        settings = {"strides": problem.strides, "dilations": problem.dilations, "pads": pads}
        settings["group"] = problem.groups
        if problem.transposed:
            kind, settings["output_padding"] = "ConvTranspose", problem.output_pads
    elif problem.is_float and not problem.constant and not problem.w.flags.c_contiguous:
        kind, settings = "FusedMatMul", {"domain": "com.microsoft", "transB": 1}
        feeds["w"] = problem.w.swapaxes(-1, -2)
    if not problem.is_float:
        kind += "Integer"
        if problem.x.dtype == np.int8:  # Its fast kernels take unsigned inputs.
            feeds["x"], constants["zero"] = problem.x.view(np.uint8) ^ 128, np.array(128, np.uint8)
            inputs.append("zero")
    elif problem.bias is not None:
        constants["bias"] = problem.bias
        inputs.append("bias")
    nodes = [helper.make_node(kind, inputs, ["sums"], **settings)]
    if problem.is_float and problem.activation != "none":
        constants |= {"least": np.array(0, np.float32), "most": np.array(6, np.float32)}
        clip = (
            ("Clip", ["sums", "least", "most"])
            if problem.activation == "relu6"
            else ("Relu", ["sums"])
        )
        nodes.append(helper.make_node(*clip, ["y"]))
    result = onnx.TensorProto.FLOAT if problem.is_float else onnx.TensorProto.INT32
    graph = helper.make_graph(
        nodes,
        "layer",
        [value_info(name, values) for name, values in feeds.items()],
        [helper.make_tensor_value_info(nodes[-1].output[0], result, None)],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=operators, ir_version=9)
    return model, {name: aligned(values) for name, values in feeds.items()}


def value_info(name: str, values: Array) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    return helper.make_tensor_value_info(name, kind, values.shape)


def session_of(model: onnx.ModelProto, threads: int, optimised_to: str = "") -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    options.optimized_model_filepath = optimised_to
    if threads > 1:
        others = ";".join(str(core + 1) for core in CORES[1:threads])
        options.add_session_config_entry("session.intra_op_thread_affinities", others)
    return ort.InferenceSession(model.SerializeToString(), options)


def way_of(problem: Problem, threads: int) -> Way:
    model, feeds = model_of(problem)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        session_of(model, 1, file.name)
        model = onnx.load(file.name)
    graph = model.graph
    core = [node for node in graph.node if not node.op_type.startswith("Reorder")]
    made = {name for node in core for name in node.output}
    made |= {constant.name for constant in graph.initializer}
    needed = [name for node in core for name in node.input if name and name not in made]
    last = core[-1].output[0]

    # One run of the whole graph gives the tensors on both sides of the core, and the result.
    result = graph.output[0].name
    names = list(dict.fromkeys([result, last, *(name for name in needed if name not in feeds)]))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[1:])
    known = feeds | dict(zip(names, session_of(model, 1).run(names, feeds), strict=True))

    given = {name: aligned(known[name]) for name in needed}
    output = aligned(np.zeros_like(known[last]))
    inputs = [value_info(name, values) for name, values in given.items()]
    outputs = [value_info(last, output)]
    graph.CopyFrom(helper.make_graph(core, "core", inputs, outputs, graph.initializer))
    session = session_of(model, threads)
    binding = session.io_binding()
    for name, values in given.items():
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(values))
    binding.bind_ortvalue_output(last, ort.OrtValue.ortvalue_from_numpy(output))

    def checked(_alive: object = given) -> Array:
        np.testing.assert_allclose(output, known[last], atol=1e-3)
        whole: Array = known[result]
        return whole if problem.is_float else problem.finish(whole)

    title = "+".join(node.op_type + (" nchwc" if "nchwc" in node.domain else "") for node in core)
    return Way(title, lambda: session.run_with_iobinding(binding), checked)


def ways_of(problem: Problem, threads: int) -> list[Way]:
    ways = [way_of(problem, threads)]
    if problem.is_pointwise and not problem.is_float:
        gemm = way_of(problem.as_gemm(), threads)
        ways.append(Way(gemm.name, gemm.run, lambda: problem.from_gemm(gemm.output())))
    return ways


if __name__ == "__main__":
    os.sched_setaffinity(0, CORES[:1])
    serve(ort.__version__, ways_of)
