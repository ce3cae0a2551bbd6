"""Each entrant is a process, which is stopped between its turns so that its threads do not spin.

It starts by writing a line of JSON whose `ways` names its ways to do the problem. It then answers
`turn N` with the microseconds of a run of way N, and `output N` by writing the file `output`.
"""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

CORES = sorted(os.sched_getaffinity(0))


def environment(threads: int, isa: str | None) -> dict[str, str]:
    """Pinned threads and huge pages, for all alike."""
    return os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "OMP_PROC_BIND": "close",
        "OMP_PLACES": "cores",
        "TVM_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": "1",  # NumPy's. The peer is built with OpenMP, and ignores this.
        "ONEDNN_MAX_CPU_ISA": (isa or "all").upper(),
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    }


class Entrant:
    def __init__(self, command: Sequence[str | Path], threads: int, isa: str | None) -> None:
        self.process = subprocess.Popen(
            # A stopped process would outlive a benchmark that is killed.
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            env=environment(threads, isa),
        )
        self.cores = CORES[:threads]
        self.about: Any = None
        self.ways: list[str] = []
        self.chosen = 0

    def await_ready(self) -> None:
        """From then on, each of its threads that is not pinned more narrowly keeps to its cores."""
        self.about = self._answer()
        self.ways = self.about["ways"]
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            own = os.sched_getaffinity(int(task.name))
            os.sched_setaffinity(int(task.name), own.intersection(self.cores) or self.cores)

    def ask(self, request: str, way: int | None = None) -> Any:
        print(request, self.chosen if way is None else way, file=self.process.stdin)
        self.process.send_signal(signal.SIGCONT)
        return self._answer()

    def choose_fastest(self) -> None:
        times: dict[int, list[float]] = {way: [] for way in range(len(self.ways))}
        for turn in range(7):
            if len(times) == 1:
                break
            for way, own in times.items():
                own.append(self.ask("turn", way))
            least = min(median(own) for own in times.values())
            margin = 2 if turn == 0 else 1.3
            times = {way: own for way, own in times.items() if min(own) <= margin * least}
        self.chosen = min(times, key=lambda way: median(times[way] or [0]))

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()

    def _answer(self) -> Any:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args!r} ended with status {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        return json.loads(line)
