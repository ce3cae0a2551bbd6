"""Models in ONNX's text syntax, and what Hone and ONNX Runtime make of them."""

import hone
import numpy as np
import onnx
import onnxruntime

RANDOM = np.random.default_rng(1)


def normal(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def save(graph, opset=21, **held):
    """A constant is an array, a list of whole numbers, a float, or a TensorProto."""
    imports = f'"" : {opset}, "com.microsoft" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> net {graph}")
    for name, value in held.items():
        tensor = value
        if not isinstance(value, onnx.TensorProto):
            kind = np.float32 if isinstance(value, float) else None
            tensor = onnx.numpy_helper.from_array(np.asarray(value, kind))
        tensor.name = name
        model.graph.initializer.append(tensor)
    onnx.save(model, "net.onnx")


def load(**options):
    return hone.Snapshot().load_model("net.onnx", **options)


def operators(model):
    return [step.workload.split()[0] for step in model.steps]


def expect_agreement(model, feeds, bound=2e-5):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    expected = onnxruntime.InferenceSession("net.onnx", options).run(None, feeds)
    for own, due in zip(model.run(feeds).values(), expected, strict=True):
        assert own.shape == due.shape
        largest = np.abs(due[np.isfinite(due)]).max()
        np.testing.assert_allclose(own, due, rtol=0, atol=bound * largest)
