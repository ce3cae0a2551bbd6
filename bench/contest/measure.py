"""One workload's contest."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import monotonic
from typing import Any

import numpy as np

from contest.entrants import Entrant
from contest.problem import Array, output_type, read_values

PEERS = {
    "onednn3": "oneDNN 3",
    "onednn2": "oneDNN 2",
    "ncnn": "ncnn",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "xnnpack": "XNNPACK",
    "openblas": "OpenBLAS",
    "tvm": "TVM",
}
MODULES = {
    "ncnn": "ncnn_layers",
    "ort": "ort",
    "openvino": "openvino_layers",
    "xnnpack": "xnnpack",
    "openblas": "openblas",
    "tvm": "tvm_layers",
}
ROUNDS, LEAST_ROUNDS, SECONDS = 31, 9, 1.2
# A peer that is so much slower than another in the first rounds sits out the rest.
OUTRUN, FIRST_ROUNDS = 1.3, 3
OURS = ("hone", "untuned")


@dataclass(frozen=True)
class Setting:
    database: Path
    threads: int
    isa: str | None
    peers: list[str]
    tuning_seconds: float  # What Hone had for each workload, on average.
    with_untuned: bool = False

    def options(self) -> list[str]:
        isa = ["--isa", self.isa] if self.isa else []
        return ["--threads", str(self.threads), *isa]


def tune_tvm(folder: Path, setting: Setting) -> Any:
    command = [sys.executable, "-m", "contest.peers.tvm_tuning", str(folder)]
    command += [str(setting.threads), str(setting.tuning_seconds)]
    env = os.environ | {"TVM_NUM_THREADS": str(setting.threads), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"TVM's tuning failed:\n{done.stderr[-4000:]}")
    return json.loads((folder / "tvm.json").read_text())


def is_exact(peer: str, theirs: Array, ours: Array, kind: str) -> bool:
    """Hone's output has passed its own check. A peer that is far from it does something else."""
    error = float(np.linalg.norm(theirs.astype(float) - ours) / np.linalg.norm(ours.astype(float)))
    is_float = ours.dtype == np.float32
    if not error < {"f32": 1e-3, "f16": 2e-3, "bf16": 1e-2}.get(kind, 0.5):
        raise RuntimeError(f"the output of {peer} is {error:.2g} of the right one's length from it")
    return is_float or error == 0


def take_turns(entrants: dict[str, Entrant], machine: Entrant) -> dict[str, list[float]]:
    playing = {name: (entrant, entrant.chosen) for name, entrant in entrants.items()}
    if len(entrants["hone"].ways) > 1:
        playing["untuned"] = (entrants["hone"], 1)
    times: dict[str, list[float]] = {name: [] for name in [*playing, *machine.ways]}
    start = monotonic()
    for turn in range(ROUNDS):
        if turn == FIRST_ROUNDS:
            peers = {name: min(times[name]) for name in playing if name not in OURS}
            for name, time in peers.items():
                if time > OUTRUN * min(peers.values()):
                    del playing[name]
        if turn >= LEAST_ROUNDS and monotonic() > start + SECONDS:
            break
        for name, (entrant, way) in playing.items():
            times[name].append(entrant.ask("turn", way))
        for way, name in enumerate(machine.ways if turn % 4 == 0 else []):
            times[name].append(machine.ask("turn", way))
    return times


def rates_of(machine: Entrant, times: dict[str, list[float]]) -> dict[str, float]:
    """MACs or bytes in a nanosecond."""
    amounts = zip(machine.ways, machine.about["amounts"], strict=True)
    return {way: amount / median(times[way]) / 1e3 for way, amount in amounts}


def measure_machine(threads: int, sizes: dict[str, int]) -> dict[str, float]:
    command = ["hone-entrant-machine", "widest", *map(str, sizes.values())]
    with closing(Entrant(command, threads, None)) as machine:
        machine.await_ready()
        times: dict[str, list[float]] = {way: [] for way in machine.ways}
        for _ in range(LEAST_ROUNDS):
            for number, way in enumerate(machine.ways):
                times[way].append(machine.ask("turn", number))
    names = {str(size): name for name, size in sizes.items()}
    return {names.get(way, way): rate for way, rate in rates_of(machine, times).items()}


def measure(workload: str, setting: Setting) -> dict[str, Any]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def enter(*command: str | Path) -> Entrant:
            return stack.enter_context(closing(Entrant(command, setting.threads, setting.isa)))

        databases = [setting.database, *([folder / "empty.db"] if setting.with_untuned else [])]
        ours = enter(
            "hone-entrant-hone", workload, folder, ":".join(map(str, databases)), *setting.options()
        )
        ours.await_ready()
        if setting.tuning_seconds > 0 and ours.about["match"] != "exact":
            raise RuntimeError(f"{workload} has not been tuned")
        line = {"tvm_tuning": tune_tvm(folder, setting)} if "tvm" in setting.peers else {}
        # They set themselves up side by side, since nothing is timed until all are ready.
        started = {
            peer: enter(sys.executable, "-m", f"contest.peers.{MODULES[peer]}", folder)
            if peer in MODULES
            else enter(f"hone-entrant-{peer}", workload, folder)
            for peer in setting.peers
        }
        for entrant in started.values():
            entrant.await_ready()
        entrants = {"hone": ours} | {peer: each for peer, each in started.items() if each.ways}
        for entrant in list(entrants.values())[1:]:
            entrant.choose_fastest()
        size = str(ours.about["bytes"])
        machine = enter("hone-entrant-machine", setting.isa or "widest", size)
        machine.await_ready()
        times = take_turns(entrants, machine)

        def over_hone(name: str) -> float:
            return median(a / b for a, b in zip(times[name], times["hone"], strict=False))

        if setting.with_untuned:
            ours.ask("output", 1)
            line["untuned"] = over_hone("untuned")
        ours.ask("output")
        kind = output_type(folder)
        right = read_values(folder / "output", kind)
        peers = {}
        for peer, entrant in list(entrants.items())[1:]:
            entrant.ask("output")
            theirs = np.fromfile(folder / "output", right.dtype)
            peers[peer] = {
                "version": entrant.about["version"],
                "way": entrant.ways[entrant.chosen],
                "us": median(times[peer]),
                "ratio": over_hone(peer),
                "exact": "dtype=b1" not in workload and is_exact(peer, theirs, right, kind),
            }
        rates = rates_of(machine, times)
        return line | {
            "way": ours.ways[0],
            "us": median(times["hone"]),
            "reported_us": ours.about["reported_us"],
            "bytes": ours.about["bytes"],
            "bytes_per_ns": rates[size],
            "macs_per_ns": rates["f32" if right.dtype == np.float32 else "int8"],
            "peers": peers,
        }
