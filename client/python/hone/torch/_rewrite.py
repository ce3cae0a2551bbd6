"""Races each part against PyTorch, and puts the winners into the graph."""

import contextlib
import copy
import itertools
import operator
import statistics
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node, map_arg

from .._results import Best, Error
from ._devices import wait_for
from ._parts import Part, Partition, Values, draws_random_numbers, views_of_results
from ._rules import aten
from ._tuned_part import TunedPart

_ROUNDS = 7
_LEAST_ROUNDS = 3
_RACE_SECONDS = 0.3
# Of the largest difference from PyTorch's result, over that result's largest value.
_TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}
_FLOAT32_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    name: str  # Of the model's module.
    best: Best | None = None
    part: int | None = None  # The layers of one part run as one plan, and the times are all of it.
    hone_us: float | None = None
    torch_us: float | None = None
    left_because: str = ""  # Empty for a layer that now runs on Hone's kernel.


def agree(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if not theirs.is_floating_point() or theirs.numel() == 0:
        return True  # An index can turn on the last bit of a float.
    largest = theirs.nan_to_num(0, 0, 0).abs().max().item()
    bound = _TOLERANCES.get(theirs.dtype, _FLOAT32_TOLERANCE) * largest
    return torch.allclose(ours, theirs, rtol=0, atol=bound, equal_nan=True)


def _race(contenders: Sequence[Callable[[], object]], device: torch.device) -> list[float]:
    """The median microseconds of each, taken in turns."""
    times: list[list[float]] = [[] for _ in contenders]
    end = time.perf_counter() + _RACE_SECONDS
    while len(times[0]) < (_ROUNDS if time.perf_counter() < end else _LEAST_ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            wait_for(device)
            own.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def _run_in_torch(part: Part, values: Values) -> None:
    """Each value is freed after its last use, as it is when the model runs."""
    last_users = {source: node for node in part.nodes for source in node.all_input_nodes}
    results: dict[Node, Any] = {}
    for node in part.nodes:
        target: Any = node.target
        arguments: Any = map_arg((node.args, node.kwargs), lambda n: results.get(n, values[n]))
        results[node] = target(*arguments[0], **arguments[1])
        for source in node.all_input_nodes:
            if last_users[source] is node:
                results.pop(source, None)


def challenge(part: Part, tuned: TunedPart, values: Values) -> list[float]:
    """Gives Hone's microseconds and PyTorch's, on the example. Raises `Error` if they disagree."""
    inputs = [values[node] for node in part.inputs]
    if not all(map(agree, tuned(*inputs), (values[node] for node in part.outputs))):
        raise Error("the result of its part differs from PyTorch's")
    return _race([lambda: tuned(*inputs), lambda: _run_in_torch(part, values)], tuned.device)


def module_name(node: Node) -> str:
    """The first module on a node's path is the one that was wrapped round the model."""
    modules = list(node.meta.get("nn_module_stack", {}).values())
    return str((modules and modules[-1][0].partition(".")[2]) or node.name)


def loosen_layouts(module: GraphModule) -> None:
    """Lets the graph's tensors have any strides, except for its outputs and what they view."""
    graph = module.graph
    for node in list(graph.nodes):
        if node.target in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
        elif str(node.target).startswith(("aten._assert_tensor_metadata", "_guards_fn")):
            graph.erase_node(node)
    views = views_of_results(graph)
    dense: dict[Node, Node] = {}
    for node in list(graph.nodes):
        # Random numbers are drawn in the order of a tensor's memory.
        if node.op != "output" and node not in views and not draws_random_numbers(node):
            continue
        for source in node.all_input_nodes:
            example = source.meta.get("val")
            is_computed = source.op == "call_function" and source not in views
            if is_computed and (layout := _layout_of(example)) is not None:
                if source not in dense:
                    with graph.inserting_before(node):
                        dense[source] = graph.call_function(
                            aten.contiguous.default, (source,), {"memory_format": layout}
                        )
                    dense[source].meta["val"] = example
                node.replace_input_with(source, dense[source])


def _layout_of(example: Any) -> torch.memory_format | None:
    if not torch.is_tensor(example) or example.layout != torch.strided:
        return None
    # Asking about sizes that are open must not narrow them.
    environment = getattr(getattr(example, "fake_mode", None), "shape_env", None)
    with environment.suppress_guards() if environment else contextlib.nullcontext():
        layouts = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
        return next((each for each in layouts if example.is_contiguous(memory_format=each)), None)


def _place(node: Node, end: Node, placed: set[Node]) -> None:
    """Moves the node to the end, after its inputs. The parts' order takes no heed of sizes."""
    if node not in placed:
        placed.add(node)
        for source in node.all_input_nodes:
            _place(source, end, placed)
        end.prepend(node)


def rewrite(module: GraphModule, found: Partition, tuned: Mapping[int, TunedPart]) -> GraphModule:
    """A copy of the graph that runs the parts with these numbers on their plans.

    It shares the tensors that it still reads.
    """
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        graph = copy.deepcopy(module.graph)
    result = GraphModule(module, graph)
    nodes = {node.name: node for node in graph.nodes}
    end = graph.output_node()
    numbers = itertools.count()
    planned: set[Node] = set()
    for entry in found.order:
        plan = tuned.get(next(numbers)) if isinstance(entry, Part) else None
        if isinstance(entry, Part) and plan is not None:
            planned.update(nodes[each.name] for each in entry.nodes)
            with graph.inserting_before(end):
                call = graph.call_function(plan, tuple(nodes[each.name] for each in entry.inputs))
                for index, output in enumerate(entry.outputs):
                    picked = graph.call_function(operator.getitem, (call, index))
                    nodes[output.name].replace_all_uses_with(picked)
                    nodes[output.name] = picked
            continue
        for node in entry.nodes if isinstance(entry, Part) else [entry]:
            if node.op not in ("output", "placeholder"):
                end.prepend(nodes[node.name])
    # PyTorch's own pass would keep each attention and dropout, as they might draw random numbers.
    while dead := [
        node for node in graph.nodes if not node.users and (node in planned or not node.is_impure())
    ]:
        for node in dead:
            graph.erase_node(node)
    placed: set[Node] = set()
    for node in [node for node in graph.nodes if node is not end]:
        _place(node, end, placed)
    result.recompile()
    return result
