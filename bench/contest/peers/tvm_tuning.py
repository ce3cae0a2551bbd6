"""Tunes each form of a problem with MetaSchedule: tvm_tuning FOLDER THREADS SECONDS.

It leaves a library for each in the folder, and the seconds and trials that it took in tvm.json.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path
from time import monotonic
from typing import Any

import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from contest.peers.tvm_layers import forms_of
from contest.problem import Problem

BATCH = 16  # Of trials. Its own 64 would leave the cost model no second round.


class TimeIsUpError(Exception):
    pass


def tune(function: Any, target: Any, seconds: float, library: Path) -> int:
    """It stops after the first batch that ends late, and so has at least that long."""
    end = monotonic() + seconds

    def apply(*_: object) -> None:
        if monotonic() > end:
            raise TimeIsUpError

    deadline = derived_object(
        type("Deadline", (ms.measure_callback.PyMeasureCallback,), {"apply": apply})
    )
    with tempfile.TemporaryDirectory() as work:
        database = ms.Database.create("json", work_dir=work)
        brief = ms.runner.EvaluatorConfig(number=3, repeat=1, min_repeat_ms=10)
        with contextlib.suppress(TimeIsUpError):
            ms.tune_tir(
                function,
                target,
                work,
                1_000_000,
                num_trials_per_iter=BATCH,
                runner=ms.runner.LocalRunner(evaluator_config=brief),
                database=database,
                measure_callbacks=[*ms.MeasureCallback.create("default"), deadline()],
                seed=1,
            )
        schedule = ms.tir_integration.compile_tir(database, function, target)
        if schedule is not None:
            tvm.compile(schedule.mod, target).export_library(str(library))
        return len(database)


def main() -> None:
    folder, threads, seconds = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    problem = Problem.read(folder)
    processor = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": processor, "num-cores": threads})
    start = monotonic()
    trials = sum(
        tune(form.function(problem), target, seconds, folder / f"{form.name}.so")
        for form in forms_of(problem)
    )
    (folder / "tvm.json").write_text(json.dumps({"seconds": monotonic() - start, "trials": trials}))


if __name__ == "__main__":
    main()
