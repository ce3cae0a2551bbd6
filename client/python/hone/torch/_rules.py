"""The table of ATen operators that Hone runs. Each has a rule, which spells it in ONNX's.

A rule only translates. Folding and fusion are the graph's, as for any other ONNX model.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from ._devices import device_of
from ._writer import TYPES, UnsupportedError, Writer, shape_of, traced

aten = torch.ops.aten


class Site:
    """A node as its rule sees it. The arguments go by their names in the operator's schema."""

    def __init__(self, node: Node) -> None:
        self.index = 0  # This is the output that is wanted, of an operator with several.
        self.dtype: torch.dtype = traced(node).dtype
        self.shape = shape_of(node)
        source: Any = node
        if node.target is operator.getitem:
            source, self.index = node.args  # type: ignore[assignment]
        self.results = traced(source)
        self.operator = operator_of(source)
        declared = source.target._schema.arguments if self.operator in _RULES else []
        given = dict(zip((each.name for each in declared), source.args, strict=False))
        self._arguments = (
            {each.name: each.default_value for each in declared} | given | source.kwargs
        )
        self.x: Any = source.args[0] if source.args else None  # This is the first argument.

    def __getitem__(self, name: str) -> Any:
        """The result is None for an argument that this overload lacks."""
        return self._arguments.get(name)

    def number(self, name: str) -> Any:
        require(not isinstance(self[name], Node), f"its {name} is not a constant")
        return self[name]

    def axis(self, name: str = "dim") -> int:
        require(traced(self.x).dim() > 0, "its input has no axes")
        return int(self.number(name) % traced(self.x).dim())

    def each_axis(self, name: str, rank: int) -> list[int]:
        sizes = list(self[name])
        require(all(isinstance(size, int) for size in sizes), f"its {name} is not a constant")
        return sizes * rank if len(sizes) == 1 else sizes


Rule = Callable[[Writer, Site], str]
_RULES: dict[Any, Rule] = {}


def rule(*operators: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _RULES.update({getattr(aten, name): function for name in operators if hasattr(aten, name)})
        return function

    return register


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def operator_of(node: Node) -> Any:
    return getattr(node.target, "overloadpacket", node.target)


def _require_plain(value: Any, device: torch.device) -> None:
    if not isinstance(value, torch.Tensor):
        return require(isinstance(value, int | torch.SymInt), "it reads what is no tensor")
    require(value.layout == torch.strided and not value.is_nested, "its tensors are not dense")
    require(value.device == device, f"it is not on {device}")
    require(value.dtype in TYPES, f"Hone has no kernels for {value.dtype}")
    for size in shape_of(value):
        require(size != 0 or value.dim() == 1, "it is empty")
        is_known = isinstance(size, int) or all(str(each)[0] != "u" for each in size.free_symbols)
        require(is_known, "its shape depends on the data")


def write_node(writer: Writer, node: Node) -> None:
    """Raises `UnsupportedError`. An operator of several outputs is written where one is picked."""
    source: Any = node.args[0] if node.target is operator.getitem else node
    require(operator_of(source) in _RULES, f"Hone has no rule for {source.target}")
    if isinstance(traced(node), list | tuple):
        return require(
            all(user.target is operator.getitem for user in node.users), "it gives a list"
        )
    require(
        isinstance(traced(node), torch.Tensor) and 0 not in shape_of(node), "it gives no numbers"
    )
    for each in (node, *source.all_input_nodes):
        _require_plain(traced(each), device_of(node.graph))
    site = Site(node)
    writer.begin(source)
    writer.end(node, _RULES[site.operator](writer, site))
