"""Holds every family's kernels to the reference, also under compute-sanitizer."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .step import FailedError, SkippedError, Step

_TESTS = "hone-tests"


def _tests() -> list[str]:
    """GTEST_FILTER can narrow them."""
    wanted = os.environ.get("GTEST_FILTER", "RealGpu/*")
    command = [_TESTS, "--gtest_list_tests", f"--gtest_filter={wanted}"]
    names, suite = [], ""
    for line in subprocess.check_output(command, text=True).splitlines():
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    return names


def _run_all(step: Step, runs: Sequence[tuple[list[str], str]], cases: int) -> None:
    """A run is a command's prefix and a test. Each has a process, whose context it may spoil."""
    deadline = time.monotonic() + step.seconds

    def verdict(run: tuple[list[str], str]) -> str:
        prefix, test = run
        label = " ".join([*prefix[1:2], test])
        log = step.out / step.name / re.sub(r"\W+", "_", label)
        with log.open("w") as file:
            try:
                status = subprocess.call(
                    [*prefix, _TESTS, f"--gtest_filter={test}"],
                    stdout=file,
                    stderr=file,
                    env={"HONE_TEST_CASES": str(cases)} | os.environ,
                    timeout=max(deadline - time.monotonic(), 0),
                )
            except subprocess.TimeoutExpired:
                status = None
        text = log.read_text(errors="replace")
        if status or ": Failure" in text:
            print(f"{label} failed:\n" + "\n".join(text.splitlines()[-12:]))
            return "failed"
        return (
            "were cut off" if status is None else "passed" if "[       OK ]" in text else "skipped"
        )

    (step.out / step.name).mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(verdict, runs))
    print(
        f"Of {len(runs)} tests, "
        + ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts)))
    )
    if "failed" in verdicts or "were cut off" in verdicts or "passed" not in verdicts:
        raise FailedError("not all of them passed")


def verify(step: Step) -> None:
    _run_all(step, [([], test) for test in _tests()], cases=24)


def sanitize(step: Step) -> None:
    sanitizer = shutil.which("compute-sanitizer")
    if sanitizer is None:
        raise SkippedError("there is no compute-sanitizer")
    options = ["--error-exitcode=1", "--target-processes=application-only"]
    runs = [
        ([sanitizer, f"--tool={tool}", *options], test)
        for tool in ("memcheck", "racecheck", "synccheck")
        for test in _tests()
        if "/Random" in test
    ]
    _run_all(step, runs, cases=3)
