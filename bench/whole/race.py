"""Compiles a model from an empty database, and times its library in turns with some peers."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .entrant import Entrant, Opener
from .runtimes import Feeds

ERROR_BOUND = 1e-4


@contextmanager
def parsed_options(parser: argparse.ArgumentParser) -> Iterator[argparse.Namespace]:
    """Adds the common options. Without --out, a temporary folder serves."""
    parser.add_argument("--threads", type=int, action="append", help="1 and 2")
    parser.add_argument("--time", default="2m", help="to tune each model")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--out", type=Path, help="keeps the models, databases and libraries")
    options = parser.parse_args()
    options.threads = options.threads or [1, 2]
    with tempfile.TemporaryDirectory() as scratch:
        options.out = (options.out or Path(scratch)).absolute()
        options.out.mkdir(parents=True, exist_ok=True)
        yield options


def compiled(
    path: Path, threads: int, options: argparse.Namespace, dims: Sequence[str] = ()
) -> Path:
    folder: Path = options.out / "-".join([path.stem, *dims, str(threads)]).replace(":", "-")
    command: list[str | Path] = ["hone", "compile", path, "--name", "net", "--out", folder]
    command += ["--db", f"{folder}.db", "--threads", str(threads), "--time", options.time]
    command += [f"--dim={dim}" for dim in dims]
    with open(f"{folder}.log", "w") as log:
        subprocess.run(command, stdout=log, stderr=log, check=True)
    return folder


def plan_line(folder: Path) -> str:
    plan = json.loads((folder / "manifest.json").read_text())["plans"][0]
    arena = plan["workspace_bytes"] / max(plan["live_bytes"], 1)  # One step may need no arena.
    return f"{len(plan['steps'])} steps, arena {arena:.2f}x live"


def entered(
    openers: Mapping[str, Opener], path: Path, feeds: Feeds, threads: int
) -> dict[str, Entrant]:
    entrants = {}
    for name, opener in openers.items():
        try:
            entrants[name] = Entrant(opener, path, feeds, threads)
        except EOFError:
            print(f"{name} does not run {path.stem}")
    return entrants


def error_of(entrant: Entrant, reference: Entrant) -> float:
    pairs = zip(entrant.outputs, reference.outputs, strict=True)
    return max(float(np.abs(1.0 * own - due).max() / np.abs(due).max()) for own, due in pairs)


def race(
    ours: Entrant, others: Mapping[str, Entrant], reference: Entrant, rounds: int
) -> dict[str, float]:
    """Prints a line for each entrant, closes it, and gives the others' times over Hone's."""
    for _ in range(rounds):
        for entrant in (ours, *others.values()):
            entrant.take_turn()
    ratios = {}
    for name, entrant in {"Hone": ours, **others}.items():
        ratio = statistics.median(a / b for a, b in zip(entrant.times, ours.times, strict=True))
        ratios[name] = ratio
        line = f"  {name:22}{1e3 * statistics.median(entrant.times):9.3f} ms {ratio:5.2f}x"
        error = f"   error {error_of(entrant, reference):.1e}" if entrant.outputs else ""
        print(line + error, flush=True)
        entrant.close()
    return {name: ratios[name] for name in others}


def summary(title: str, ratios: Iterable[float]) -> None:
    listed = list(ratios)
    print(
        f"{title}: {statistics.geometric_mean(listed):.2f}x, least {min(listed):.2f}x", flush=True
    )
