"""Compiles each model from an empty database, and times it in turns with its peers."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import runtimes, zoo
from .entrant import Entrant, Opener

ERROR_BOUND = 1e-4
# The idle threads of the runtime before have stopped spinning by then.
PAUSE_SECONDS = 0.06


def compiled(path: Path, threads: int, options: argparse.Namespace) -> tuple[Path, Any]:
    folder = options.out / f"{path.stem}-{threads}"
    command = ["hone", "compile", path, "--name", "net", "--out", folder, "--json"]
    command += ["--db", f"{folder}.db", "--threads", str(threads), "--time", options.time]
    with open(f"{folder}.log", "w") as log:
        output = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=True).stdout
    return folder, json.loads(output)["plans"][0]


def error_of(entrant: Entrant, reference: Entrant) -> float:
    pairs = zip(entrant.outputs, reference.outputs, strict=True)
    return max(float(np.abs(1.0 * own - due).max() / np.abs(due).max()) for own, due in pairs)


def compare(path: Path, threads: int, options: argparse.Namespace) -> tuple[float, bool]:
    """Gives Hone's speed over the faster peer's, and whether it agrees with ONNX Runtime."""
    folder, plan = compiled(path, threads, options)
    feeds = zoo.inputs_of(path)
    operators = {node.op_type for node in onnx.load(path).graph.node}
    is_quantised = "QuantizeLinear" in operators
    openers: dict[str, Opener] = {
        "ONNX Runtime": runtimes.onnx_runtime,
        "OpenVINO": runtimes.openvino,
    }
    if {"Softmax", "Erf"} <= operators:
        openers["ONNX Runtime, fused"] = runtimes.onnx_runtime_fused
    ours = Entrant(runtimes.hone, folder, feeds, threads)
    peers = {}
    for name, opener in openers.items():
        try:
            peers[name] = Entrant(opener, path, feeds, threads)
        except EOFError:
            print(f"{name} does not run {path.stem}")
    reference = peers["ONNX Runtime"]
    if is_quantised:
        reference = Entrant(runtimes.onnx_runtime_plain, path, feeds, threads)
        reference.close()
    for _ in range(options.rounds):
        for entrant in (ours, *peers.values()):
            time.sleep(PAUSE_SECONDS if threads > 1 else 0)
            entrant.take_turn()

    arena = plan["workspace_bytes"] / plan["live_bytes"]
    print(f"{path.stem}, {threads} threads: {len(plan['steps'])} steps, arena {arena:.2f}x live")
    ratios = []
    for name, entrant in {"Hone": ours, **peers}.items():
        ratio = statistics.median(a / b for a, b in zip(entrant.times, ours.times, strict=True))
        ratios.append(ratio)
        median = 1e3 * statistics.median(entrant.times)
        error = error_of(entrant, reference)
        print(f"  {name:20}{median:8.2f} ms {ratio:5.2f}x   error {error:.1e}", flush=True)
        entrant.close()
    return min(ratios[1:]), is_quantised or error_of(ours, reference) <= ERROR_BOUND


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(zoo.USUAL), help=zoo.model_file.__doc__)
    parser.add_argument("--threads", type=int, action="append", help="1 and 2")
    parser.add_argument("--time", default="2m", help="to tune each model")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--out", type=Path, help="keeps the models, databases and libraries")
    options = parser.parse_args()
    agrees = True
    with tempfile.TemporaryDirectory() as scratch:
        options.out = (options.out or Path(scratch)).absolute()
        options.out.mkdir(parents=True, exist_ok=True)
        paths = [zoo.model_file(name, options.out) for name in options.models]
        for threads in options.threads or [1, 2]:
            ratios, verdicts = zip(
                *(compare(path, threads, options) for path in paths), strict=True
            )
            agrees &= all(verdicts)
            mean = statistics.geometric_mean(ratios)
            print(f"{threads} threads, over the faster peer: {mean:.2f}x, least {min(ratios):.2f}x")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
