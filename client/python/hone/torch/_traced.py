"""Serves a model that is not one graph, such as one that branches on its data or fills a cache.

`torch.compile` finds the graphs that there are, and Hone's back end takes each.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ._backend import CompiledGraph, compile_graph
from ._calls import Call
from ._capture import NoGraphError, copy_of, rehearsal
from ._rewrite import LayerReport
from ._source import Source
from ._state import ModelState


class TracedModel:
    """Calling it gives the model's result, or raises `UnservedError`."""

    def __init__(self, model: torch.nn.Module, example: Call, source: Source) -> None:
        """Raises `NoGraphError`."""
        self._source = source
        self._graphs: list[Callable[..., Any]] = []
        self._forward = torch.compile(model.forward, backend=self._compile)
        before = ModelState(model)
        try:
            with rehearsal(before):
                if example.is_plain():
                    example.apply(self._forward, copy_of(example.tensors))
        except Exception as error:
            raise NoGraphError(f"torch.compile cannot trace the model: {error}") from error
        finally:
            before.restore()
        self.state = ModelState(model)

    def _compile(self, graph: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
        self._graphs.append(compile_graph(graph, examples, self._source))
        return self._graphs[-1]

    @property
    def layers(self) -> tuple[LayerReport, ...]:
        compiled = (each for each in self._graphs if isinstance(each, CompiledGraph))
        return tuple(layer for graph in compiled for layer in graph.layers)

    def __call__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self.state.require_plain_inference()
        return self._forward(*arguments, **keywords)
