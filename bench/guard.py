"""What the guard of Winograd's algorithm costs, on a suite and on a pretrained model's own data."""

import argparse
import ctypes
import json
import mmap
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# OpenMP pins this thread when PyTorch loads it, and `hone` would inherit that.
CORES = os.sched_getaffinity(0)

import numpy as np  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torch.fx.experimental.optimization import fuse  # noqa: E402

ROUNDS = 41
RUNS = 4  # On each input in a turn, of which the first only warms up.
HUGE_PAGE = 2 << 20


@dataclass
class Layer:
    group: str
    workload: str
    weights: Any
    inputs: list[Any]


def run(*command: object) -> str:
    return subprocess.check_output(
        [str(word) for word in command],
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES),
    )


def suite_layers() -> list[Layer]:
    suite = Path(__file__).parent / "suites" / "dense3x3.txt"
    return [
        Layer("dense3x3", each["workload"], None, [])
        for each in json.loads(run("hone", "workloads", suite, "--json"))["workloads"]
    ]


def model_layers(photos: list[Path]) -> list[Layer]:
    """ResNet-18's convolutions with their batch norms folded in, and what each photo gives them."""
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    data: Any = timm.data
    prepare = data.create_transform(**data.resolve_model_data_config(model))
    folded: Any = fuse(model)
    layers = []

    def record(conv: Any, arguments: tuple[torch.Tensor]) -> None:
        x = arguments[0].permute(0, 2, 3, 1)
        workload = (
            f"conv c={conv.in_channels} k={conv.out_channels} in={x.shape[1]}x{x.shape[2]} "
            f"filter={conv.kernel_size[0]} stride={conv.stride[0]} pad={conv.padding[0]}"
        )
        layers.append(Layer("resnet18", workload, conv.weight.numpy(), list(x.numpy().copy())))

    for module in folded.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.register_forward_pre_hook(record)
    folded(torch.stack([prepare(Image.open(photo).convert("RGB")) for photo in photos]))
    return layers


def buffer(size: int, values: Any = None) -> Any:
    """Floats in huge pages, as Hone times them."""
    memory = mmap.mmap(-1, size + 2 * HUGE_PAGE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    whole = np.frombuffer(memory, np.uint8)
    floats = whole[-whole.ctypes.data % HUGE_PAGE :][:size].view(np.float32)
    floats[:] = 0 if values is None else values.ravel()
    return floats


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def libraries(export: Path) -> list[ctypes.CDLL]:
    """The export as it is, and with the guard compiled out."""
    bare = shutil.copytree(export, export.with_name("bare"))
    for constants in bare.glob("*_kernels/*/constants.h"):
        constants.write_text(constants.read_text().replace("GUARDED 1", "GUARDED 0"))
    for folder in (export, bare):
        run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja")
        run("cmake", "--build", folder / "build")
    return [ctypes.CDLL(str(folder / "build" / "libk.so")) for folder in (export, bare)]


def race(layer: Layer, kernel: dict[str, Any], both: list[ctypes.CDLL]) -> tuple[float, float]:
    """The time without the guard in microseconds, and the ratio of that with it."""
    random = np.random.default_rng(1)
    weights, inputs = layer.weights, layer.inputs
    if weights is None:
        weights = random.uniform(-1, 1, kernel["constants"][0]["shape"]).astype(np.float32)
        inputs = [random.uniform(-1, 1, kernel["inputs"][0]["shape"]).astype(np.float32)]
    inputs = [buffer(x.nbytes, x) for x in inputs]
    packed, workspace = buffer(kernel["packed_bytes"]), buffer(kernel["workspace_bytes"])
    output = buffer(kernel["output"]["bytes"])
    # Both lay the transformed filters out alike, so they share every buffer.
    both[0][kernel["prefix"] + "_pack"](ctypes.byref(address(weights)), address(packed))
    calls = [library[kernel["prefix"] + "_run"] for library in both]
    rest = (address(packed), address(output), address(workspace))

    def turn(call: Any) -> float:
        least = []
        for x in inputs:
            given, times = ctypes.byref(address(x)), []
            for _ in range(RUNS):
                start = time.perf_counter()
                call(given, *rest)
                times.append(time.perf_counter() - start)
            least.append(statistics.median(times[1:]))
        return statistics.mean(least)

    rounds = [[turn(call) for call in calls] for _ in range(ROUNDS)]
    bare_us = 1e6 * statistics.median(bare for _, bare in rounds)
    return bare_us, statistics.median(guarded / bare for guarded, bare in rounds)


def main() -> None:
    parser = argparse.ArgumentParser("bench/guard", description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=10, help="of tuning, for each workload")
    parser.add_argument("--db", type=Path, help="in place of an empty one")
    options = parser.parse_args()
    with torch.no_grad():
        layers = suite_layers() + model_layers(options.photos)
    names = {
        text: json.loads(run("hone", "workloads", text, "--json"))["workloads"][0]["workload"]
        for text in {layer.workload for layer in layers}
    }
    workloads = sorted(set(names.values()))
    with tempfile.TemporaryDirectory() as folder:
        common = ["--db", options.db or Path(folder, "hone.db"), "--threads", options.threads]
        if options.seconds > 0:
            run("hone", "tune", *workloads, *common, "--time", options.seconds * len(workloads))
        export = Path(folder, "guarded")
        run("hone", "export", *workloads, *common, "--name", "k", "--out", export)
        manifest = json.loads((export / "manifest.json").read_text())
        kernels = {each["workload"]: each for each in manifest["kernels"]}
        both = libraries(export)
        results: dict[str, list[tuple[float, float]]] = {}
        for layer in layers:
            kernel = kernels[names[layer.workload]]
            us, ratio = race(layer, kernel, both)
            results.setdefault(layer.group, []).append((us, ratio))
            kind = f"{kernel['family']} {kernel['config'].get('tile', '')}"
            print(f"{layer.workload:58} {kind:12} {us:7.0f} us {ratio - 1:+7.1%}", flush=True)
    for group, each in results.items():
        total = sum(us * ratio for us, ratio in each) / sum(us for us, _ in each)
        print(f"{group}, summed: {total - 1:+.1%}")


if __name__ == "__main__":
    main()
