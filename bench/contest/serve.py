"""The side of an entrant in the protocol that entrants.py describes."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from contest.problem import Array, Problem


@dataclass(frozen=True)
class Way:
    name: str
    run: Callable[[], object]  # Nothing but what is timed.
    output: Callable[[], Array]  # Of the last run, as the Problem sees it.
    own_share: Callable[[], float] = lambda: 1  # The rest of its time goes to changes of layout.


def microseconds_per_run(run: Callable[[], object], runs: int) -> float:
    start = perf_counter()
    for _ in range(runs):
        run()
    return (perf_counter() - start) * 1e6 / runs


def take_turn(run: Callable[[], object]) -> float:
    """As in bench/contender.h."""
    start = perf_counter()
    warming = [microseconds_per_run(run, 1)]
    while perf_counter() < start + (0.008 if len(warming) < 3 else 0.002):
        warming.append(microseconds_per_run(run, 1))
    batch = 1 + int(100 / warming[-1])
    start = perf_counter()
    samples = [microseconds_per_run(run, batch)]
    while perf_counter() < start + (0.012 if len(samples) < 3 else 0.004):
        samples.append(microseconds_per_run(run, batch))
    return median(samples)


def serve(
    version: str, ways_of: Callable[[Problem, int], list[Way]], idle: Way | None = None
) -> None:
    """ways_of(problem, threads) is empty if the peer cannot do the problem.

    Each time is less that of `idle`, or else of its call on the smallest problem and one thread.
    """
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Libraries print.
    folder = Path(sys.argv[1])
    problem = Problem.read(folder)
    ways = ways_of(problem, int(os.environ["OMP_NUM_THREADS"]))
    if ways and idle is None:
        idle = ways_of(problem.smallest(), 1)[0]
    print(json.dumps({"version": version, "ways": [way.name for way in ways]}), file=answers)
    for line in sys.stdin:
        request, number = line.split()
        way = ways[int(number)]
        if request == "turn" and idle is not None:
            whole = take_turn(way.run)
            calling = median(microseconds_per_run(idle.run, 5) for _ in range(9))
            print(max(whole - calling, whole / 10) * way.own_share(), file=answers)
            continue
        output = way.output().astype(np.float32 if problem.is_float else np.int32)
        (np.moveaxis(output, 1, -1) if problem.channels_last else output).tofile(folder / "output")
        print("null", file=answers)
    os._exit(0)  # ncnn's objects would be destroyed in the wrong order.
