"""Times exported kernels at one and two threads, on two free cores and beside a busy process."""

import argparse
import ctypes
import json
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOADS = [
    "gemm m=160 n=160 k=160",
    "conv c=64 k=64 in=56x56 filter=3 pad=1",
    "conv c=64 k=64 in=28x28 filter=3 pad=1 layout=nchw",
    "gemm m=768 n=768 k=768",
]
ROUNDS = 7
ROUND_SECONDS = 0.25


class Exported:
    """A default kernel with its weights packed. Its tensors hold zeros."""

    def __init__(self, workload: str, threads: int, folder: Path) -> None:
        command = ["hone", "export", workload, "--threads", str(threads), "--name", f"k{threads}"]
        command += ["--out", str(folder), "--db", str(folder / "none.db"), "--json"]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        kernel = json.loads(output)["kernels"][0]
        self.threads = kernel["config"]["row_threads"] * kernel["config"]["column_threads"]
        self._memory: list[mmap.mmap] = []
        constants, inputs = (
            (ctypes.c_void_p * 8)(*(self._allocate(each["bytes"]) for each in kernel[use]))
            for use in ("constants", "inputs")
        )
        packed = self._allocate(kernel["packed_bytes"])
        library = ctypes.CDLL(str(folder / f"libk{threads}.so"))
        library[f"k{threads}_pack"](constants, packed)
        self._run = library[f"k{threads}_run"]
        written = (kernel["output"]["bytes"], kernel["workspace_bytes"])
        self._arguments = (inputs, packed, *map(self._allocate, written))

    def _allocate(self, size: int) -> ctypes.c_void_p:
        self._memory.append(mmap.mmap(-1, size))
        self._memory[-1].write(bytes(size))
        return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(self._memory[-1])))

    def mean_us(self) -> float:
        """The mean counts the runs that lost a core, which a median would hide."""
        start, runs = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < ROUND_SECONDS:
            self._run(*self._arguments)
            runs += 1
        return seconds / runs * 1e6


def compare(one: Exported, two: Exported) -> str:
    rounds = [(one.mean_us(), two.mean_us()) for _ in range(ROUNDS)]
    ratio = statistics.median(second / first for first, second in rounds)
    return f"{statistics.median(first for first, _ in rounds):8.1f} us {ratio:5.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    workloads = parser.parse_args().workloads
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    print("one thread's time, and that of two over it: free cores | one core busy")
    for workload in workloads:
        with tempfile.TemporaryDirectory() as work:
            one, two = (Exported(workload, count, Path(work, str(count))) for count in (1, 2))
        if two.threads != 2:
            print(f"{workload}: its default has one thread")
            continue
        free = compare(one, two)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                os.sched_setaffinity(busy.pid, cores[1:])
                print(f"{free} | {compare(one, two)}  {workload}", flush=True)
            finally:
                busy.kill()


if __name__ == "__main__":
    main()
