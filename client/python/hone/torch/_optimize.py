"""From a model to its optimised form: capture, tune, rewrite."""

import contextlib
import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from .._client import Client
from .._results import BadInputError
from .._runtime import Choice, Snapshot
from ._capture import capture
from ._fusions import Fusion
from ._model import OptimizedModel
from ._program import Program

_ANY_WORKLOAD = "gemm m=1 n=1 k=1"


def _is_tunable(fusion: Fusion, choice: Choice) -> bool:
    try:
        return not fusion.obstacle and bool(Snapshot().lookup(fusion.workload, **choice))
    except BadInputError:
        return False  # Loading it fails likewise, and the report then has the reason.


def _tuned_snapshot(
    client: Client, workloads: Sequence[str], choice: Choice, budget: Mapping[str, Any]
) -> Snapshot:
    if not workloads:
        return Snapshot()
    with tempfile.TemporaryDirectory() as folder:
        listed = Path(folder, "layers.txt")
        listed.write_text("\n".join(workloads))
        # Only this machine's target will do, whatever else a server has.
        choice = {**choice, "target": Snapshot().lookup(workloads[0], **choice).target}
        tuned = {
            workload
            for workload in set(workloads)
            if (best := client.best(workload, **choice)).match == "exact" and not best.stale
        }
        if untuned := [workload for workload in workloads if workload not in tuned]:
            wanted = Path(folder, "untuned.txt")
            wanted.write_text("\n".join(untuned))
            client.tune(wanted, **choice, **budget)
        return client.snapshot(listed)


def optimize(
    model: torch.nn.Module,
    example: torch.Tensor | tuple[Any, ...],
    *,
    source: Client | Snapshot | None = None,
    time: float | str | None = 120,
    trials: int | None = None,
    threads: int | None = None,
    max_error: float | None = None,
    plain_sums: bool = False,
) -> OptimizedModel:
    """Gives a model for inference on inputs like `example`, and leaves `model` as it is.

    A client first tunes the layers that it has no best for, within `time` and `trials`. The default
    one uses hone.db. A snapshot is used as it is. `threads` defaults to PyTorch's. `plain_sums`
    rules out fast algorithms, such as Winograd's and Strassen's.
    """
    if any(module.training for module in model.modules()):
        raise BadInputError("the model is in training mode; call its eval() first")
    example = example if isinstance(example, tuple) else (example,)
    source = Client() if source is None else source
    choice: Choice = {"threads": threads or _usable_threads(), "cache": "cold"}
    choice["max_error"] = max_error
    choice["plain_sums"] = plain_sums
    Snapshot().lookup(_ANY_WORKLOAD, **choice)  # Rejects bad options.
    captured = capture(model, example)
    if isinstance(source, Client):
        workloads = [each.workload for each in captured.fusions if _is_tunable(each, choice)]
        source = _tuned_snapshot(source, workloads, choice, {"time": time, "trials": trials})
    load = functools.cache(functools.partial(source.load, **choice))
    return OptimizedModel(model, Program(captured, load))


def _usable_threads() -> int:
    """PyTorch may count hyperthreads, or cores beyond this process's quota."""
    for threads in range(torch.get_num_threads(), 1, -1):
        with contextlib.suppress(BadInputError):
            Snapshot().lookup(_ANY_WORKLOAD, threads=threads)
            return threads
    return 1
