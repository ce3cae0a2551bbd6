"""Whole models on the stand-in driver, whose memory PyTorch cannot have.

So the CPU's tensors stand in for the GPU's in a run, and fake ones where a graph is cut up.
"""

import ctypes
import os
from pathlib import Path

import hone
import hone.torch
import numpy as np
import onnx
import pytest
import torch
from hone.torch import _devices
from hone.torch._parts import partition
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch_models import optimize, winner  # noqa: F401

EMULATOR = (Path(hone.__file__).parent / "lib").resolve().parent / "emulator"
os.environ |= {"LD_LIBRARY_PATH": str(EMULATOR), "HONE_EMULATED_ARCHITECTURE": "90"}
ctypes.CDLL(str(EMULATOR / "libcuda.so.1"))


def test_libhone_plans_each_shape_and_refuses_a_bad_index():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        net (int64[n] tokens) => (float[n,1] y)
        <float[3,2] table = {1,2,3,5,5,8}, float[2,1] w = {1,10}> {
          rows = Gather(table, tokens)
          y = MatMul(rows, w) }""")
    onnx.save(model, "net.onnx")
    net = hone.Snapshot().load_model("net.onnx", target="cuda")
    assert net.steps[0].target == "cuda-host-4sm-sm-90-emulated"
    assert net(np.array([2])).tolist() == [[85]]
    assert net(np.array([1, -3]), stream=0).tolist() == [[53], [21]]
    with pytest.raises(hone.BadInputError, match="not among its 3 entries"):
        net(np.array([3]))
    with pytest.raises(hone.BadInputError, match="only a model on a GPU runs in a stream"):
        hone.Snapshot().load_model("net.onnx")(np.array([2]), stream=0)


def test_a_module_runs_on_the_gpu_and_follows_its_weights(monkeypatch):
    monkeypatch.setattr(_devices, "gpu_of", lambda device: 0)
    monkeypatch.setattr(_devices, "stream_of", lambda device: 0)
    model = nn.Sequential(
        nn.Linear(16, 16), nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    ).half()
    x = torch.randn(2, 20, 16).half()
    fast = optimize(model, x, source=hone.Client("hone.db"), time=6, trials=1)
    assert {layer.left_because for layer in fast.layers} == {""}
    assert fast.layers[0].best.target == "cuda-host-4sm-sm-90-emulated"
    with torch.no_grad():
        torch.testing.assert_close(fast(x), model(x), atol=0.02, rtol=0)
        model[0].bias.data.uniform_(-3, 3)
        torch.testing.assert_close(fast(x), model(x), atol=0.02, rtol=0)


def test_a_graphs_parts_are_those_on_its_gpu():
    def both(x, w, y, v):
        return torch.ops.aten.mm(x, w), torch.ops.aten.mm(y, v)

    with FakeTensorMode():
        tensors = [
            torch.empty(8, 8, device=device) for device in ("cpu", "cpu", "cuda:1", "cuda:1")
        ]
        graph = make_fx(both)(*tensors).graph
    found = partition(graph, dict.fromkeys(graph.nodes, torch.ones(8, 8)))
    assert _devices.gpu_of(_devices.device_of(graph)) == 1
    assert [part.inputs[0].meta["val"].device for part in found.parts] == [torch.device("cuda:1")]
    assert list(found.refusals.values()) == ["it is not on cuda:1"]
