"""Tunes the suites, holds the contests, and writes the results."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from contest.measure import PEERS, Setting, measure, measure_machine
from contest.report import line_text, write_report
from contest.suites import SUITES, Suite, hone, workloads_of


def cache_bytes(level: str) -> int:
    return int(subprocess.check_output(["getconf", f"LEVEL{level}CACHE_SIZE"]))


def sizes_of(threads: int) -> dict[str, int]:
    """That lie well within each level."""
    first, second, third = cache_bytes("1_D"), cache_bytes("2_"), cache_bytes("3_")
    own = {"L1": first // 2 * threads, "L2": second // 2 * threads}
    return own | {"L3": 4 * second * threads, "memory": max(8 * third, 1 << 28)}


def is_tuned(workload: str, setting: Setting) -> bool:
    return bool(
        hone("best", workload, "--db", setting.database, *setting.options())["match"] == "exact"
    )


def run_suite(suite: Suite, threads: int, options: argparse.Namespace, results: Any) -> None:
    peers = ["onednn3"] if suite.onednn_only else options.peers
    peers = [peer for peer in peers if peer not in suite.without]
    database = options.out / "bench.db"
    setting = Setting(database, threads, suite.isa, peers, options.seconds, suite.with_untuned)
    workloads = workloads_of(suite, options.shapes)
    if not workloads:
        return
    results["suites"][suite.title] = {each["workload"]: each["count"] for each in workloads}
    lines = results["lines"].setdefault(f"{threads} {suite.isa or 'widest'}", {})
    new = {each["workload"]: each["macs"] for each in workloads if each["workload"] not in lines}
    # A job's time can run out before it reaches its lightest workloads.
    while options.seconds and (left := [each for each in new if not is_tuned(each, setting)]):
        time = f"{options.seconds * len(left)}s"
        hone("tune", *left, "--db", setting.database, *setting.options(), "--time", time)
    for workload, macs in new.items():
        lines[workload] = measure(workload, setting) | {"macs": macs}
        print(f"{threads} {workload}\n    {line_text(lines[workload])}", file=sys.stderr)
        (options.out / "results.json").write_text(json.dumps(results, indent=1))


def main() -> None:
    titles = [suite.title for suite in SUITES]
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=titles, default=titles)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seconds", type=int, default=10, help="of tuning for each workload, or 0")
    parser.add_argument(
        "--shapes", type=Path, help="a folder of shape lists to draw the sample from"
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder; an earlier run in it goes on"
    )
    options = parser.parse_args()
    options.peers = list(dict.fromkeys(["onednn3", *options.peers]))
    options.out.mkdir(parents=True, exist_ok=True)
    file = options.out / "results.json"
    results = (
        json.loads(file.read_text())
        if file.exists()
        else {"machine": {}, "suites": {}, "lines": {}}
    )
    for threads in options.threads:
        results["machine"][str(threads)] = measure_machine(threads, sizes_of(threads))
        for suite in SUITES:
            if suite.title in options.suites:
                run_suite(suite, threads, options, results)
    file.write_text(json.dumps(results, indent=1))
    write_report(results, options.out)


if __name__ == "__main__":
    main()
