"""Runs each step in a process of its own, and writes what it says to report.txt at once."""

import argparse
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from . import layers, models, tuning, verifying
from .step import SKIPPED, FailedError, SkippedError, Step

# The most telling come first. Each has its seconds.
_STEPS: dict[str, tuple[Callable[[Step], None], int]] = {
    "square": (tuning.tune, 40),
    "verify": (verifying.verify, 150),
    "resnet": (tuning.tune, 100),
    "language": (tuning.tune, 80),
    "grouped": (tuning.tune, 80),
    "types": (tuning.tune, 70),
    "sanitizer": (verifying.sanitize, 120),
    "export": (layers.export, 20),
    "libhone": (layers.libhone, 20),
    "model": (models.compile_model, 60),
    "torch": (models.in_torch, 150),
}
# A step that is so late gets Ctrl-C, on which a job keeps what it has found. As much later, it is
# killed.
_GRACE_SECONDS = 20


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu-report", description="Checks and times Hone on a CUDA GPU."
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"of {', '.join(_STEPS)} (all)")
    parser.add_argument(
        "--out", type=Path, default=Path("hone-report"), help="the folder for the results"
    )
    parser.add_argument("--scale", type=float, default=1, help="a factor on each step's time")
    parser.add_argument("--suites", type=Path, default=Path(__file__).parents[1] / "suites" / "gpu")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.steps) - set(_STEPS):
        parser.error(f"there is no step {unknown.pop()}")
    return options


def _run_here(step: Step) -> int:
    try:
        _STEPS[step.name][0](step)
    except (SkippedError, FailedError) as reason:
        print(reason)
        return SKIPPED if isinstance(reason, SkippedError) else 1
    return 0


def _run_apart(step: Step, arguments: list[str], say: Callable[[str], None]) -> str:
    log = step.out / f"{step.name}.log"
    command = [sys.executable, "-u", "-m", "gpu", "--here", step.name, *arguments]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, start_new_session=True
        ) as process,
    ):
        timers = [
            threading.Timer(step.seconds + late * _GRACE_SECONDS, os.killpg, (process.pid, number))
            for late, number in ((1, signal.SIGINT), (2, signal.SIGKILL))
        ]
        for timer in timers:
            timer.start()
        try:
            for line in process.stdout or ():
                say(line.rstrip())
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            raise
        finally:
            for timer in timers:
                timer.cancel()
    if process.returncode not in (0, SKIPPED):
        say("\n".join(log.read_text(errors="replace").splitlines()[-8:]))
    return {0: "passed", SKIPPED: "skipped"}.get(process.returncode, "failed")


def _report(steps: list[Step], arguments: list[str], file: TextIO) -> int:
    def say(text: str) -> None:
        for stream in (sys.stdout, file):
            print(text, file=stream, flush=True)

    say(subprocess.run(["hone", "doctor"], capture_output=True, text=True, check=False).stdout)
    verdicts = {}
    for step in steps:
        say(f"== {step.name}")
        start = time.monotonic()
        verdicts[step.name] = _run_apart(step, arguments, say)
        say(f"{step.name} {verdicts[step.name]} in {time.monotonic() - start:.0f} s\n")
    for verdict in sorted(set(verdicts.values())):
        say(f"{verdict}: " + " ".join(name for name, own in verdicts.items() if own == verdict))
    return int(set(verdicts.values()) != {"passed"})


def main() -> int:
    options = _options()
    out = options.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    steps = [
        Step(name, _STEPS[name][1] * options.scale, out, options.suites)
        for name in options.steps or _STEPS
    ]
    if options.here:
        return _run_here(steps[0])
    with (out / "report.txt").open("a") as file:
        return _report(
            steps, [f"--out={out}", f"--scale={options.scale}", f"--suites={options.suites}"], file
        )


sys.exit(main())
