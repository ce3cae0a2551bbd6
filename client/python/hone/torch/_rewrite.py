"""Races each fusion against PyTorch, and puts the winners into the graph."""

import copy
import statistics
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node, map_arg

from .._results import Best, Error
from .._runtime import Kernel
from ._fusions import Fusion, aten
from ._layer import TunedLayer

_ROUNDS = 7
# Of the largest difference from PyTorch's result, over that result's largest value.
_TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}
_FLOAT32_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    name: str  # Of the model's module.
    best: Best | None = None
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


def _race(contenders: Sequence[Callable[[], object]]) -> list[float]:
    """The median microseconds of each, taken in turns."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(_ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            own.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def _inputs_of(fusion: Fusion) -> tuple[Node, ...]:
    return (fusion.input,) if fusion.residual is None else (fusion.input, fusion.residual)


def _name_of(fusion: Fusion) -> str:
    modules = list(fusion.nodes[0].meta.get("nn_module_stack", {}).values())
    return str((modules and modules[-1][0]) or fusion.nodes[0].name)


class _Racer(Interpreter):
    """Runs the graph once, so that each race is on the layout that the earlier winners leave."""

    def __init__(
        self, module: GraphModule, fusions: Sequence[Fusion], load: Callable[[str], Kernel]
    ) -> None:
        super().__init__(module, garbage_collect_values=False)
        self._fusions = {fusion.nodes[-1]: fusion for fusion in fusions}
        self._load = load
        self.reports: dict[Node, LayerReport] = {}
        self.winners: dict[Node, TunedLayer] = {}

    def run_node(self, n: Node) -> Any:
        theirs = super().run_node(n)
        if (fusion := self._fusions.get(n)) is None:
            return theirs
        try:
            if fusion.obstacle:
                raise Error(fusion.obstacle)
            return self._challenge(fusion, theirs)
        except Error as error:
            self.reports[n] = LayerReport(name=_name_of(fusion), left_because=str(error))
            return theirs

    def _challenge(self, fusion: Fusion, theirs: torch.Tensor) -> torch.Tensor:
        constants = fusion.constants(self.env)
        kernel = self._load(fusion.workload)
        inputs = [self.env[node] for node in _inputs_of(fusion)]
        layer = TunedLayer(kernel.pack(*constants), fusion.is_convolution, inputs, theirs)
        ours = layer(*inputs)
        if not agree(ours, theirs):
            raise Error("the kernel's result differs from PyTorch's")
        hone_us, torch_us = _race([lambda: layer(*inputs), lambda: _run(fusion.nodes, self.env)])
        self.reports[fusion.nodes[-1]] = LayerReport(
            name=_name_of(fusion),
            best=kernel.best,
            hone_us=hone_us,
            torch_us=torch_us,
            left_because="PyTorch is faster" if torch_us < hone_us else "",
        )
        if torch_us < hone_us:
            return theirs
        self.winners[fusion.nodes[-1]] = layer
        return ours


def _run(nodes: Sequence[Node], values: Mapping[Node, Any]) -> None:
    results: dict[Node, Any] = {}
    for node in nodes:
        target: Any = node.target
        arguments: Any = map_arg((node.args, node.kwargs), lambda n: results.get(n, values[n]))
        results[node] = target(*arguments[0], **arguments[1])


def _draws_random_numbers(node: Node) -> bool:
    if node.target in (aten.dropout.default, aten.feature_dropout.default):
        return bool(node.args[2])
    is_attention = node.target == aten.scaled_dot_product_attention.default
    return not is_attention and torch.Tag.nondeterministic_seeded in getattr(
        node.target, "tags", ()
    )


def loosen_layouts(module: GraphModule) -> None:
    """Lets the graph's tensors have any strides, except for its outputs."""
    graph = module.graph
    for node in list(graph.nodes):
        if node.target in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
        elif str(node.target).startswith("aten._assert_tensor_metadata"):
            graph.erase_node(node)
        # Random numbers are drawn in the order of a tensor's memory.
        elif node.op == "output" or _draws_random_numbers(node):
            for result in node.all_input_nodes:
                example = result.meta.get("val")
                if torch.is_tensor(example) and example.is_contiguous():
                    with graph.inserting_before(node):
                        dense = graph.call_function(aten.contiguous.default, (result,))
                    node.replace_input_with(result, dense)


def find_winners(
    module: GraphModule,
    example: Sequence[object],
    fusions: Sequence[Fusion],
    load: Callable[[str], Kernel],
) -> tuple[list[LayerReport], dict[int, TunedLayer]]:
    """A report for each fusion, and the layers that beat PyTorch by their fusions' positions."""
    racer = _Racer(module, fusions, load)
    racer.run(*example)
    ends = [fusion.nodes[-1] for fusion in fusions]
    winners = {index: racer.winners[end] for index, end in enumerate(ends) if end in racer.winners}
    return [racer.reports[end] for end in ends], winners


def rewrite(module: GraphModule, layers: Sequence[tuple[Fusion, TunedLayer]]) -> GraphModule:
    """A copy of the graph that runs these layers. It shares the tensors that it still reads."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        graph = copy.deepcopy(module.graph)
    result = GraphModule(module, graph)
    nodes = {node.name: node for node in graph.nodes}
    # The last goes first, so that a fusion's inputs have not been replaced yet.
    order = {node: index for index, node in enumerate(module.graph.nodes)}
    for fusion, layer in sorted(layers, key=lambda pair: -order[pair[0].nodes[-1]]):
        end = nodes[fusion.nodes[-1].name]
        inputs = tuple(nodes[each.name] for each in _inputs_of(fusion))
        with graph.inserting_before(end):
            end.replace_all_uses_with(graph.call_function(layer, inputs))
    graph.eliminate_dead_code()
    result.recompile()
    return result
