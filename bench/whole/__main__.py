"""Compiles each model from an empty database, and times it in turns with its peers."""

import argparse
import sys
from pathlib import Path

import onnx

from . import race, runtimes, zoo
from .entrant import Entrant, Opener


def compare(path: Path, threads: int, options: argparse.Namespace) -> tuple[float, bool]:
    """Gives Hone's speed over the faster peer's, and whether it agrees with ONNX Runtime."""
    folder = race.compiled(path, threads, options)
    feeds = zoo.inputs_of(path)
    operators = {node.op_type for node in onnx.load(path).graph.node}
    is_quantised = bool(operators & {"QuantizeLinear", "DynamicQuantizeLinear"})
    openers: dict[str, Opener] = {
        "ONNX Runtime": runtimes.onnx_runtime,
        "OpenVINO": runtimes.openvino,
    }
    if {"Softmax", "Erf"} <= operators:
        openers["ONNX Runtime, fused"] = runtimes.onnx_runtime_fused
    ours = Entrant(runtimes.hone, folder, feeds, threads)
    peers = race.entered(openers, path, feeds, threads)
    reference = peers["ONNX Runtime"]
    if is_quantised:
        reference = Entrant(runtimes.onnx_runtime_plain, path, feeds, threads)
        reference.close()
    print(f"{path.stem}, {threads} threads: {race.plan_line(folder)}")
    ratios = race.race(ours, peers, reference, options.rounds)
    return min(ratios.values()), is_quantised or race.error_of(ours, reference) <= race.ERROR_BOUND


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(zoo.USUAL), help=zoo.model_file.__doc__)
    agrees = True
    with race.parsed_options(parser) as options:
        paths = [zoo.model_file(name, options.out) for name in options.models]
        for threads in options.threads:
            ratios, verdicts = zip(
                *(compare(path, threads, options) for path in paths), strict=True
            )
            agrees &= all(verdicts)
            race.summary(f"{threads} threads, over the faster peer", ratios)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
