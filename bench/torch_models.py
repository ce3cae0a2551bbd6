"""Whole models through hone.torch, beside PyTorch eager and ONNX Runtime."""

import argparse
import copy
import io
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hone
import hone.torch
import onnxruntime
import timm
import torch
from torch.fx.experimental.optimization import fuse

ROUNDS = 21
RUNS = 7  # In each turn, of which the first two only warm up.
IMAGES = 16
LOGIT_BOUND = 1e-3
Model = Callable[[torch.Tensor], Any]


def eager(model: torch.nn.Module) -> Model:
    folded: Any = fuse(copy.deepcopy(model))
    folded = folded.to(memory_format=torch.channels_last)
    return lambda x: folded(x.contiguous(memory_format=torch.channels_last))


def onnx_runtime(model: torch.nn.Module, example: torch.Tensor, threads: int) -> Model:
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (example,), file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x.numpy()})


def in_turns(models: list[Model], x: torch.Tensor) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in models]
    for _ in range(ROUNDS):
        for model, own in zip(models, times, strict=True):
            time.sleep(0.25)  # Until the idle threads of the one before have stopped spinning.
            runs = []
            for _ in range(RUNS):
                start = time.perf_counter()
                model(x)
                runs.append(time.perf_counter() - start)
            own.append(statistics.median(runs[2:]))
    return times


def compare(name: str, client: hone.Client, threads: int, budget: str) -> bool:
    model = timm.create_model(name, pretrained=True).eval()
    # Smooth, as photographs are.
    images = torch.nn.functional.interpolate(torch.randn(IMAGES, 3, 14, 14), 224, mode="bicubic")
    x = images[:1]
    fast = hone.torch.optimize(model, x, source=client, time=budget)
    ours = torch.cat([fast(image[None]) for image in images])
    theirs = model(images)
    gap = (ours - theirs).abs().max().item()
    same = torch.equal(ours.topk(5).indices, theirs.topk(5).indices)
    used = sum(not layer.left_because for layer in fast.layers)
    print(f"{name}, {threads} threads: {used} of {len(fast.layers)} layers on Hone's kernels")
    print(f"  logits within {gap:.1e}; top five {'the same' if same else 'DIFFER'}")

    models: dict[str, Model] = {
        "Hone": fast,
        "PyTorch": eager(model),
        "ONNX Runtime": onnx_runtime(model, x, threads),
    }
    times = in_turns(list(models.values()), x)
    for label, own in zip(models, times, strict=True):
        ratio = statistics.median(a / b for a, b in zip(own, times[0], strict=True))
        print(f"  {label:13}{1e3 * statistics.median(own):7.2f} ms {ratio:5.2f}x", flush=True)
    return same and gap <= LOGIT_BOUND


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18.a1_in1k", "resnet50.a1_in1k"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--time", default="2m", help="to tune each model")
    parser.add_argument("--db", type=Path, help="in place of an empty one")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        client = hone.Client(options.db or Path(folder, "hone.db"))
        agreed = [compare(name, client, options.threads, options.time) for name in options.models]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
