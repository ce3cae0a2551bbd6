"""From a model to its optimised form: export, tune, rewrite, check."""

import contextlib
import functools
import inspect
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter
from torch.utils import _pytree as pytree

from .._client import Client
from .._results import BadInputError, Error
from .._runtime import Choice, Snapshot
from ._fusions import Fusion, find_fusions
from ._rewrite import LayerReport, agree, loosen_layouts, rewrite

_ANY_WORKLOAD = "gemm m=1 n=1 k=1"


def _form_of(arguments: object) -> object:
    """All that an exported graph takes for granted about its arguments."""
    leaves, structure = pytree.tree_flatten(arguments)
    return structure, [
        (leaf.shape, leaf.dtype, leaf.device, leaf.requires_grad and torch.is_grad_enabled())
        if isinstance(leaf, torch.Tensor)
        else (type(leaf), leaf)
        for leaf in leaves
    ]


def _copy(arguments: Sequence[Any]) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), arguments)


class OptimizedModel(torch.nn.Module):
    """For arguments like the example it runs the tuned kernels, and for others `original`."""

    def __init__(
        self,
        original: torch.nn.Module,
        graph: GraphModule,
        example: tuple[Any, ...],
        layers: tuple[LayerReport, ...],
    ) -> None:
        super().__init__()
        self.original = original
        self.layers = layers
        self.training = False
        # Not as a submodule, since an exported graph refuses eval().
        self._run = graph.forward
        self._form = _form_of(example)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            bound = inspect.signature(self.original.forward).bind(*arguments, **keywords)
            arguments, keywords = bound.args, bound.kwargs
        if keywords or self.training or _form_of(arguments) != self._form:
            warnings.warn(
                "this call trains, or differs from the example given to hone.torch.optimize, so "
                "the original model runs",
                stacklevel=1,
            )
            return self.original(*arguments, **keywords)
        with torch.no_grad():
            return self._run(*arguments)


def _export(model: torch.nn.Module, example: tuple[Any, ...]) -> GraphModule:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            # With no decompositions, this only replaces what works in place.
            program = torch.export.export(model, example, strict=False).run_decompositions({})
            module: Any = program.module()
    except Exception as error:
        raise BadInputError(f"torch.export cannot capture the model: {error}") from error
    assert isinstance(module, GraphModule)
    return module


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
) -> OptimizedModel:
    """Gives a model for inference on inputs like `example`, and leaves `model` as it is.

    A client first tunes the layers that it has no best for, within `time` and `trials`. The default
    one uses hone.db. A snapshot is used as it is. `threads` defaults to PyTorch's.
    """
    if any(module.training for module in model.modules()):
        raise BadInputError("the model is in training mode; call its eval() first")
    example = example if isinstance(example, tuple) else (example,)
    source = Client() if source is None else source
    choice: Choice = {"threads": threads or _usable_threads(), "cache": "cold"}
    choice["max_error"] = max_error
    Snapshot().lookup(_ANY_WORKLOAD, **choice)  # Rejects bad options.
    with torch.no_grad():
        module = _export(model, _copy(example))
        loosen_layouts(module)
        tracer = Interpreter(module, garbage_collect_values=False)
        expected = pytree.tree_leaves(tracer.run(*_copy(example)))
        fusions = find_fusions(module.graph, tracer.env)
        del tracer
        if isinstance(source, Client):
            workloads = [fusion.workload for fusion in fusions if _is_tunable(fusion, choice)]
            source = _tuned_snapshot(source, workloads, choice, {"time": time, "trials": trials})
        load = functools.cache(functools.partial(source.load, **choice))
        layers = rewrite(module, _copy(example), fusions, load)
        optimized = OptimizedModel(model, module, example, layers)
        for ours, theirs in zip(
            pytree.tree_leaves(optimized(*_copy(example))), expected, strict=True
        ):
            if torch.is_tensor(theirs) and not agree(ours, theirs):
                raise Error("on the example, the optimised model's output is not the original's")
    return optimized


def _usable_threads() -> int:
    """PyTorch may count hyperthreads, or cores beyond this process's quota."""
    for threads in range(torch.get_num_threads(), 1, -1):
        with contextlib.suppress(BadInputError):
            Snapshot().lookup(_ANY_WORKLOAD, threads=threads)
            return threads
    return 1
