"""Runs a whole model on the GPU: as `hone compile` writes it, and inside PyTorch."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .step import FailedError, SkippedError, Step, needed, require_close

# It has a residual block, attention between the pixels, a norm and a classifier.
_GRAPH = """
<ir_version: 9, opset_import: ["": 17]>
net (float16[{n},{c},{side},{side}] x) => (float16[{n},{c}] y)
<int64[3] flat = {{{n},{c},-1}}> {{
  a = Conv<pads=[1,1,1,1]>(x, w1)
  b = Relu(a)
  d = Conv<pads=[1,1,1,1], group={c}>(b, w2)
  e = Add(d, x)
  f = MaxPool<kernel_shape=[2,2], strides=[2,2]>(e)
  planes = Reshape(f, flat)
  tokens = Transpose<perm=[0,2,1]>(planes)
  queries = MatMul(tokens, w3)
  scores = MatMul(queries, planes)
  weights = Softmax(scores)
  mixed = MatMul(weights, tokens)
  normed = LayerNormalization(mixed, gain)
  mean = ReduceMean<axes=[1], keepdims=0>(normed)
  y = MatMul(mean, w3)
}}"""
_BOUND = 2e-2  # Each of its layers rounds to f16.
_SHARE_OF_TUNING = 0.4
_ROUNDS = 30


def compile_model(step: Step) -> None:
    onnx = needed("onnx")
    n, c, side = (1, 16, 8) if step.is_emulated() else (8, 128, 28)
    model = onnx.parser.parse_model(_GRAPH.format(n=n, c=c, side=side))
    random = np.random.default_rng(1)
    for name, shape in {"w1": (c, c, 3, 3), "w2": (c, 1, 3, 3), "w3": (c, c), "gain": (c,)}.items():
        values = random.standard_normal(shape) / np.sqrt(
            np.prod(shape[1:]) * (c if name == "w3" else 1)
        )
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(values.astype(np.float16), name)
        )
    file = step.out / "model.onnx"
    onnx.save(model, file)
    seconds = f"--time={_SHARE_OF_TUNING * step.seconds:.0f}s"
    plan = step.hone("compile", file, "--name=net", f"--out={step.out / 'model'}", seconds)[
        "plans"
    ][0]
    tuned, untuned = plan["time_us"], plan["untuned_us"]
    print(f"{len(plan['steps'])} steps take {tuned:.1f} us, and {untuned:.1f} untuned")
    print(f"The error against the plain graph is {plan['error']:.1e} of the largest output")
    if not plan["error"] <= _BOUND:
        raise FailedError(f"that is over the bound of {_BOUND}")


def _microseconds(torch: Any, contenders: list[Callable[[], object]]) -> list[float]:
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(_ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            torch.cuda.synchronize()
            own.append(1e6 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def in_torch(step: Step) -> None:
    torch = needed("torch")
    needed("onnx")
    if not torch.cuda.is_available():
        raise SkippedError("PyTorch has no CUDA GPU")
    hone = needed("hone")
    model = (
        needed("torchvision")
        .models.resnet50()
        .eval()
        .half()
        .cuda()
        .to(memory_format=torch.channels_last)
    )
    x = torch.randn(32, 3, 224, 224).half().cuda().to(memory_format=torch.channels_last)
    layer = hone.Snapshot().load("gemm m=32 n=64 k=150528 dtype=f16 b=nk", target="cuda")
    rows = x.reshape(32, -1)
    weights = rows.repeat(2, 1).flip(1) / 256
    exact = (rows.double() @ weights.double().T).cpu().numpy()
    require_close("A layer", layer.pack(weights)(rows).cpu().numpy(), exact, 2e-3)

    source = hone.Client(step.database)
    fast = needed("hone.torch").optimize(
        model, x, source=source, time=_SHARE_OF_TUNING * step.seconds
    )
    for report in {(each.hone_us, each.torch_us, each.left_because) for each in fast.layers}:
        print("A part takes {} us in Hone and {} in PyTorch. {}".format(*report))
    with torch.no_grad():
        require_close("ResNet-50", fast(x).cpu().numpy(), model(x).double().cpu().numpy(), _BOUND)
        ours, theirs = _microseconds(torch, [lambda: fast(x), lambda: model(x)])
        print(f"At batch 32 it takes {ours:.0f} us, and {theirs:.0f} in eager PyTorch")
        model.fc.bias.data.add_(100)
        require_close(
            "With another bias", fast(x).cpu().numpy(), model(x).double().cpu().numpy(), _BOUND
        )
    if any(each.hone_us is None for each in fast.layers):
        raise FailedError("a layer has not run in Hone")
