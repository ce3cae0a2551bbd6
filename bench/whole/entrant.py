"""A runtime in a process of its own, which times a model whenever it is asked.

It is stopped between its turns, since some runtimes' idle threads spin for a fifth of a second.
"""

import atexit
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from .runtimes import Array, Feeds, Runner

Opener = Callable[[Path, Feeds, int], Runner]
WARMING_RUNS = 2
TIMED_RUNS = 5
LONGEST_TURN_SECONDS = 0.4


def _serve(pipe: Connection, opener: Opener, path: Path, feeds: Feeds, threads: int) -> None:
    run, outputs = opener(path, feeds, threads)
    run()
    pipe.send(outputs())
    while pipe.recv():
        times: list[float] = []
        while len(times) < WARMING_RUNS + TIMED_RUNS and sum(times[1:]) < LONGEST_TURN_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send(statistics.median(times[WARMING_RUNS:] or times[-1:]))


class Entrant:
    def __init__(self, opener: Opener, path: Path, feeds: Feeds, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        arguments = (theirs, opener, path, feeds, threads)
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self.outputs: list[Array] = self._pipe.recv()
        self.times: list[float] = []
        self._signal(signal.SIGSTOP)
        atexit.register(self.close)

    def _signal(self, number: int) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def take_turn(self) -> None:
        self._signal(signal.SIGCONT)
        self._pipe.send(True)
        self.times.append(self._pipe.recv())
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._signal(signal.SIGCONT)
        self._pipe.send(False)
        self._process.join()
