"""The sizes for which an exported graph holds, and the ranges that its parts are planned for."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from .._runtime import Dims
from ._writer import formula_of, shape_of, size_names, traced

# Each of a call's tensors has its open axes, with a range if the caller has given one.
OpenAxes = Sequence[Mapping[int, tuple[int, int] | None]]
_REMEMBERED_SHAPES = 256


class Sizes:
    def __init__(self, graph: Graph, open_axes: OpenAxes) -> None:
        self._traced = [traced(node).shape for node in graph.find_nodes(op="placeholder")]
        symbolic = [size for shape in self._traced for size in shape if not isinstance(size, int)]
        self._environment: Any = symbolic[0].node.shape_env if symbolic else None
        self._given = {
            formula_of(shape[axis]): ends
            for shape, axes in zip(self._traced, open_axes, strict=True)
            for axis, ends in axes.items()
            if ends is not None
        }
        self.allow = functools.lru_cache(_REMEMBERED_SHAPES)(self._allow)

    def _allow(self, shapes: tuple[torch.Size, ...]) -> bool:
        """Tracing takes a size to be over 1, and notes whatever else the model has asked of it."""
        pairs = [
            (formula_of(own), size)
            for expected, shape in zip(self._traced, shapes, strict=True)
            for own, size in zip(expected, shape, strict=True)
        ]
        known = {own: size for own, size in pairs if getattr(own, "is_Symbol", False)}
        if any(size != (own if isinstance(own, int) else own.subs(known)) for own, size in pairs):
            return False
        if self._environment is None:
            return True
        ranges = self._environment.var_to_range
        conditions = (self._environment.replace(guard.expr) for guard in self._environment.guards)
        return all(
            max(2, ranges[own].lower) <= size <= ranges[own].upper for own, size in known.items()
        ) and all(
            each.subs(known) == True  # noqa: E712  # One that stays open is no Boolean.
            for each in conditions
        )

    def dims_of(self, inputs: Sequence[Node], values: Mapping[Node, Any]) -> list[Dims]:
        """Gives ranges for a part's open sizes, if it has any, and then the example's own sizes."""
        names = size_names(inputs)
        ranges: dict[str, tuple[int, int]] = {}
        fixed: dict[str, int] = {}
        for node in inputs:
            for axis, (own, size) in enumerate(
                zip(shape_of(node), values[node].shape, strict=True)
            ):
                if own not in names or "+" in names[own]:
                    continue
                fixed[names[own]] = size
                end = max(8 if axis == 0 else 128, 1 << (size - 1).bit_length())
                most = self._environment.bound_sympy(own).upper
                ranges.setdefault(
                    names[own], self._given.get(own, (1, end if end < most else int(most)))
                )
        return [ranges, fixed] if ranges else [fixed]
