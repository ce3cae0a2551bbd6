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
from contest.problem import Array, read_output

PEERS = {
    "onednn3": "oneDNN 3",
    "onednn2": "oneDNN 2",
    "ncnn": "ncnn",
    "ort": "ONNX Runtime",
    "openblas": "OpenBLAS",
    "tvm": "TVM",
}
MODULES = {"ncnn": "ncnn_layers", "ort": "ort", "openblas": "openblas", "tvm": "tvm_layers"}
ROUNDS, LEAST_ROUNDS, SECONDS = 41, 11, 6
OUTRUN = 1.6  # A peer that is so much slower than another sits out the rounds after LEAST_ROUNDS.


@dataclass(frozen=True)
class Setting:
    database: Path
    threads: int
    isa: str | None
    peers: list[str]
    tuning_seconds: float  # What Hone had for each workload, on average.

    def options(self) -> list[str]:
        isa = ["--isa", self.isa] if self.isa else []
        return ["--db", str(self.database), "--threads", str(self.threads), *isa]


def tune_tvm(folder: Path, setting: Setting) -> Any:
    command = [sys.executable, "-m", "contest.peers.tvm_tuning", str(folder)]
    command += [str(setting.threads), str(setting.tuning_seconds)]
    env = os.environ | {"TVM_NUM_THREADS": str(setting.threads), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"TVM's tuning failed:\n{done.stderr[-4000:]}")
    return json.loads((folder / "tvm.json").read_text())


def is_exact(peer: str, theirs: Array, ours: Array) -> bool:
    """Hone's output has passed its own check. A peer that is far from it does something else."""
    error = float(np.linalg.norm(theirs.astype(float) - ours) / np.linalg.norm(ours.astype(float)))
    is_float = ours.dtype == np.float32
    if not error < (1e-3 if is_float else 0.5):
        raise RuntimeError(f"the output of {peer} is {error:.2g} of the right one's length from it")
    return is_float or error == 0


def take_turns(entrants: dict[str, Entrant], machine: Entrant) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in [*entrants, *machine.ways]}
    playing, start = dict(entrants), monotonic()
    for turn in range(ROUNDS):
        if turn == LEAST_ROUNDS:
            least = min(median(times[name]) for name in entrants if name != "hone")
            for name in set(entrants) - {"hone", "onednn3"}:
                if median(times[name]) > OUTRUN * least:
                    del playing[name]
        if turn >= LEAST_ROUNDS and monotonic() > start + SECONDS:
            break
        for name, entrant in playing.items():
            times[name].append(entrant.ask("turn"))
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

        ours = enter(
            "hone-entrant-hone", workload, folder, *setting.options(), "--require", "exact"
        )
        entrants, line = {"hone": ours}, {}
        for peer in setting.peers:
            if peer == "tvm":
                line["tvm_tuning"] = tune_tvm(folder, setting)
            if peer in MODULES:
                entrant = enter(sys.executable, "-m", f"contest.peers.{MODULES[peer]}", folder)
            else:
                entrant = enter(f"hone-entrant-{peer}", workload, folder)
            if entrant.ways:
                entrant.choose_fastest()
                entrants[peer] = entrant
        size = str(ours.about["bytes"])
        machine = enter("hone-entrant-machine", setting.isa or "widest", size)
        times = take_turns(entrants, machine)

        ours.ask("output")
        right = read_output(folder)
        peers = {}
        for peer, entrant in list(entrants.items())[1:]:
            entrant.ask("output")
            peers[peer] = {
                "version": entrant.about["version"],
                "way": entrant.ways[entrant.chosen],
                "us": median(times[peer]),
                "ratio": median(a / b for a, b in zip(times[peer], times["hone"], strict=False)),
                "exact": "dtype=b1" not in workload and is_exact(peer, read_output(folder), right),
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
