from concurrent.futures import ThreadPoolExecutor

import hone
import numpy as np
import onnx
import pytest

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3) - 5


@pytest.fixture(autouse=True)
def model_file(own_folder):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        net (float[rows, 4] x, bool[3] mask) => (float[rows, 3] y, int64[rows] best) {
            sums = MatMul(x, w)
            y = local.Masked(sums, mask)
            best = ArgMax<axis=1, keepdims=0>(y)
        }
        <domain: "local", opset_import: ["" : 21]>
        Masked (values, mask) => (kept) {
            zero = Constant<value_float=0.0>()
            kept = Where(mask, values, zero)
        }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, "net.onnx")


def test_a_model_takes_arrays_in_order_or_by_name_from_several_threads():
    model = hone.Snapshot().load_model("net.onnx", dim={"rows": 2})
    assert [(spec.role, spec.dtype) for spec in model.inputs] == [
        ("x", "float32"),
        ("mask", "bool"),
    ]
    mask = np.array([True, False, True])

    def check(seed):
        x = np.random.default_rng(seed).integers(-4, 5, (2, 4)).astype(np.float32)
        y, best = model(x, mask)
        np.testing.assert_array_equal(y, x @ WEIGHTS * mask)
        np.testing.assert_array_equal(best, y.argmax(1))
        np.testing.assert_array_equal(model.run({"mask": mask, "x": x})["y"], y)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, range(30)))
    with pytest.raises(hone.BadInputError, match="x has the shape 3x4"):
        model(np.zeros((3, 4), np.float32), mask)
    with pytest.raises(hone.BadInputError, match="inputs are"):
        model.run({"x": np.zeros((2, 4), np.float32)})


def test_a_snapshot_carries_what_compile_has_tuned():
    with pytest.raises(hone.Error):
        hone.Snapshot().load_model("net.onnx", dim={"rows": 2}, exact=True)
    client = hone.Client(db="hone.db")
    manifest = client.compile("net.onnx", name="net", out="net", dim={"rows": 2}, time=4)
    steps = manifest["plans"][0]["steps"]
    assert len(client.profile("net.onnx", dim={"rows": 2})["steps"]) == len(steps)
    model = client.snapshot().load_model("net.onnx", dim={"rows": 2}, exact=True)
    assert [step.config for step in model.steps] == [step["config"] for step in steps]
