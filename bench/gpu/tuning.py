"""Tunes a suite beside cuBLASLt and cuDNN, and holds the defaults against the winners."""

from statistics import geometric_mean
from typing import Any

from .step import FailedError, Step

# These are for the vendor's time over ours.
_GOALS = {
    "square": "0.9 each",
    "language": "0.9 for each large one",
    "resnet": "0.9 each",
    "grouped": "a mean of 1.5",
}
_SHARE_OF_JOB = 0.85
_RATIOS = {
    "vendor_time_us": "vendor",
    "vendor_tf32_time_us": "its TF32",
    "default_time_us": "default",
}


def _row(result: dict[str, Any]) -> str:
    if result["match"] != "exact":
        return f"{'not tuned':>51}  {result['workload']}"
    ratios = (
        f"{result[key] / result['time_us']:.2f}" if result.get(key) else "-" for key in _RATIOS
    )
    knobs = " ".join(f"{knob}={value}" for knob, value in result["config"].items())
    return (
        f"{result['time_us']:11.1f}{result['gflops'] / 1000:10.1f}"
        + "".join(f"{ratio:>10}" for ratio in ratios)
        + f"  {result['workload']}\n{'':53}{result['family']} {knobs}"
    )


def tune(step: Step) -> None:
    """A goal that is missed is a figure to read, and no failure."""
    seconds = f"--time={_SHARE_OF_JOB * step.seconds:.0f}s"
    job = step.hone("tune", step.suites / f"{step.name}.txt", seconds)
    results = job["results"]
    print(f"{'us':>11}{'TFLOP/s':>10}" + "".join(f"{title:>10}" for title in _RATIOS.values()))
    for result in results:
        print(_row(result))
        if result.get("note"):
            print(f"{'':53}{result['note']}")
    for key, title in _RATIOS.items():
        if ratios := [each[key] / each["time_us"] for each in results if each.get(key)]:
            print(
                f"{title} over ours: the geometric mean of {len(ratios)} is "
                f"{geometric_mean(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
            )
    if step.name in _GOALS:
        print(f"The goal against the vendor is {_GOALS[step.name]}.")
    trials = step.hone("trials", f"--job={job['job']}")["trials"]
    faults = [each for each in trials if each["status"] in ("crash", "timeout", "compile_error")]
    faults += [
        each for each in trials if each["status"] == "wrong_result" and each["family"] != "winograd"
    ]
    print(f"{len(trials)} trials, of which {len(faults)} failed")
    for fault in faults[:5]:
        print(f"  {fault['family']} {fault['config']}: {fault['status']}: {fault['reason'][:300]}")
    if faults or any(result["match"] != "exact" for result in results):
        raise FailedError("a kernel failed, or a workload was not tuned")
