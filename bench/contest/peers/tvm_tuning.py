"""Tunes each form of a problem with MetaSchedule: tvm_tuning FOLDER THREADS SECONDS.

It leaves a library for each in the folder, and the seconds and trials that it took in tvm.json.
"""

import json
import sys
import tempfile
from pathlib import Path
from time import monotonic
from types import ModuleType
from typing import Any

import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from contest.peers.tvm_layers import forms_of
from contest.problem import Problem

# With its own 64 trials and 512 schedules a round, choosing one round would take all the time.
BATCH, POPULATION = 16, 64


def skip_other_processors() -> None:
    """Each of its processes would spend many seconds on parsing their intrinsics."""
    for name in ("arm_cpu", "cuda", "hexagon", "riscv_cpu", "rocm"):
        sys.modules[f"tvm.s_tir.tensor_intrin.{name}"] = ModuleType(name)


def tune(function: Any, target: Any, seconds: float, library: Path) -> int:
    """It stops after the first batch that ends late, and so has at least that long."""
    end, stopped = monotonic() + seconds, False

    def apply(*_: object) -> None:
        nonlocal stopped
        if stopped := monotonic() > end:
            raise RuntimeError("the time is up")

    deadline = derived_object(
        type("Deadline", (ms.measure_callback.PyMeasureCallback,), {"apply": apply})
    )
    with tempfile.TemporaryDirectory() as work:
        database = ms.Database.create("json", work_dir=work)
        brief = ms.runner.EvaluatorConfig(number=3, repeat=1, min_repeat_ms=10)
        try:
            ms.tune_tir(
                function,
                target,
                work,
                1_000_000,
                num_trials_per_iter=BATCH,
                builder=ms.builder.LocalBuilder(initializer=skip_other_processors),
                strategy=ms.search_strategy.EvolutionarySearch(
                    population_size=POPULATION, init_min_unmeasured=BATCH, genetic_num_iters=2
                ),
                runner=ms.runner.LocalRunner(evaluator_config=brief),
                database=database,
                measure_callbacks=[*ms.MeasureCallback.create("default"), deadline()],
                seed=1,
            )
        except RuntimeError:
            if not stopped:
                raise
        schedule = ms.tir_integration.compile_tir(database, function, target)
        if schedule is not None:
            tvm.compile(schedule.mod, target).export_library(str(library))
        return len(database)


def main() -> None:
    folder, threads, seconds = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    skip_other_processors()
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
