"""The back end of `torch.compile`.

It gets a graph whose weights are inputs, and which may serve several modules. So each set of
weights that a call brings is made a model of its own, and that is optimised like any other.
"""

import operator
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._results import BadInputError
from ._calls import Call, UnservedError, active_mode
from ._capture import NoGraphError
from ._programs import Programs
from ._rewrite import LayerReport
from ._source import Source
from ._writer import formula_of


def _example_of(node: Node) -> Any:
    return node.meta.get("example_value")


def _is_weight(node: Node, example: Any) -> bool:
    is_buffer = "_buffers_" in node.name and isinstance(example, torch.Tensor)
    return is_buffer or isinstance(example, torch.nn.Parameter)


class _BoundGraph(torch.nn.Module):
    """It holds aliases of the weights, so that it does not keep their owner's tensors alive."""

    def __init__(self, weights: Sequence[torch.Tensor], run: Callable[..., Any]) -> None:
        super().__init__()
        self.training = False
        self._run = run
        for index, weight in enumerate(weights):
            self.register_buffer(f"weight{index}", weight.detach())

    def forward(self, *others: Any) -> Any:
        return self._run(list(self._buffers.values()), others)


class CompiledGraph:
    """It is thread-safe."""

    def __init__(self, graph: GraphModule, examples: Sequence[Any], source: Source) -> None:
        self._graph = graph
        self._source = source
        inputs = list(graph.graph.find_nodes(op="placeholder"))
        self._count = len(inputs)
        self._weights = [at for at, node in enumerate(inputs) if _is_weight(node, examples[at])]
        shapes = {
            at: list(map(formula_of, _example_of(node).shape))
            for at, node in enumerate(inputs)
            if torch.is_tensor(_example_of(node)) and at not in self._weights
        }
        # An open size arrives as a number too, which has to be traced as that size.
        axes = {size: (at, axis) for at, shape in shapes.items() for axis, size in enumerate(shape)}
        self._sizes = {
            at: axes[size]
            for at, node in enumerate(inputs)
            if isinstance(_example_of(node), torch.SymInt)
            and (size := formula_of(_example_of(node))) in axes
        }
        self._others = [at for at in range(self._count) if at not in (*self._weights, *self._sizes)]
        self._open_axes = [
            {axis: None for axis, size in enumerate(shape) if not isinstance(size, int)}
            for shape in shapes.values()
        ]
        self._bound: dict[tuple[int, ...], tuple[list[Any], Programs | str]] = {}
        self._binding = threading.Lock()

    @property
    def layers(self) -> list[LayerReport]:
        served = (each for _, each in self._bound.values() if isinstance(each, Programs))
        return [layer for programs in served for layer in programs.layers]

    def _run_graph(self, weights: Sequence[torch.Tensor], others: Sequence[Any]) -> Any:
        values = dict(zip(self._weights + self._others, (*weights, *others), strict=True))
        values |= {at: values[owner].shape[axis] for at, (owner, axis) in self._sizes.items()}
        return self._graph(*map(values.get, range(self._count)))

    def _programs_for(self, weights: list[torch.Tensor], others: tuple[Any, ...]) -> Programs | str:
        key = tuple(map(id, weights))
        with self._binding:
            aliases, programs = self._bound.get(key, ([], None))
            if programs is not None and all(map(torch.Tensor.is_set_to, weights, aliases)):
                return programs
            model = _BoundGraph(weights, self._run_graph)
            try:
                programs = Programs(
                    model, Call.of_model(model, others, {}), self._open_axes, self._source
                )
            except (NoGraphError, UnservedError) as reason:
                programs = str(reason)
            self._bound[key] = list(model._buffers.values()), programs
            for weight in weights:
                weakref.finalize(weight, self._bound.pop, key, None)
            return programs

    def __call__(self, *inputs: Any) -> Any:
        try:
            if mode := active_mode():
                raise UnservedError(f"{mode} is active")
            tensors = filter(torch.is_tensor, inputs)
            if torch.is_grad_enabled() and any(map(operator.attrgetter("requires_grad"), tensors)):
                raise UnservedError("this call needs gradients, outside torch.no_grad()")
            others = tuple(inputs[at] for at in self._others)
            programs = self._programs_for([inputs[at] for at in self._weights], others)
            if isinstance(programs, str):
                raise UnservedError(programs)
            return programs(others, {})
        except UnservedError as reason:
            warnings.warn(f"hone.torch: {reason}, so the original model runs", stacklevel=1)
        return self._graph(*inputs)


def compile_graph(
    graph: GraphModule, examples: Sequence[Any], source: Source
) -> Callable[..., Any]:
    """A graph without a layer or a product is left as it is."""
    words = ("conv", "linear", "mm", "matmul", "attention")
    if not any(
        word in str(node.target)
        for node in graph.graph.nodes
        if node.op != "placeholder"
        for word in words
    ):
        return graph.forward
    return CompiledGraph(graph, examples, source)


def backend(
    graph: GraphModule, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are those of `optimize` from `source` on. Without a `time`, it tunes nothing."""
    try:
        source = Source(**(options or {}))
    except TypeError as error:
        raise BadInputError(f"the options of the back end are not valid: {error}") from error
    return compile_graph(graph, example_inputs, source)
