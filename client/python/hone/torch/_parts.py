"""Finds the largest parts of an exported graph that Hone has rules for."""

import collections
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import onnx
import torch
from torch.fx import Graph, Node

from . import _element_rules  # noqa: F401  # Importing it adds its rules.
from ._layer_rules import LAYERS, PRODUCTS
from ._movement_rules import VIEWS
from ._rules import aten, operator_of, require, write_node
from ._writer import UnsupportedError, Writer, traced

Values = Mapping[Node, Any]
_MOST_PART_BYTES = 1_500_000_000  # A part is written as one ONNX file.


def _is_among(node: Node, names: tuple[str, ...]) -> bool:
    return str(operator_of(node)).removeprefix("aten.") in names


def _is_size(node: Node) -> bool:
    return isinstance(traced(node), int | torch.SymInt | torch.SymBool | torch.SymFloat)


def draws_random_numbers(node: Node) -> bool:
    if node.target in (aten.dropout.default, aten.feature_dropout.default):
        return bool(node.args[2])
    if node.target == aten.scaled_dot_product_attention.default:
        return bool(node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p"))
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _require_finite_weights(node: Node, constants: Values) -> None:
    """PyTorch sums such a weight like any other, and Hone makes its whole channel NaN."""
    for source in node.all_input_nodes if _is_among(node, LAYERS) else ():
        require(
            source not in constants or constants[source].isfinite().all(),
            "its weights are not all finite",
        )


@dataclass
class Part:
    """No path leads out of a part and back into it."""

    nodes: list[Node]
    inputs: list[Node]
    constants: list[Node]
    outputs: list[Node]
    macs: int  # This is an estimate, for the example.

    def onnx_model(self, values: Values) -> onnx.ModelProto:
        """`values` has the constants. This raises `UnsupportedError`."""
        constants = {node: values[node] for node in self.constants}
        writer = Writer(self.inputs, constants.get)
        for node in self.nodes:
            _require_finite_weights(node, constants)
            write_node(writer, node)
        return writer.model(self.outputs)


@dataclass
class Partition:
    # Running these in turn computes the graph. A node that stands alone is PyTorch's.
    order: list[Node | Part] = field(default_factory=list)
    layers: list[Node] = field(default_factory=list)  # These are its Conv and Linear nodes.
    refusals: dict[Node, str] = field(default_factory=dict)

    @property
    def parts(self) -> list[Part]:
        return [each for each in self.order if isinstance(each, Part)]


def _constant_nodes(graph: Graph) -> set[Node]:
    constants: set[Node] = set()
    for node in graph.nodes:
        if node.op == "get_attr":
            is_constant = not any(operator_of(user) == aten.copy_ for user in node.users)
        else:
            is_constant = (
                node.op == "call_function"
                and (node.target is operator.getitem or str(node.target).startswith("aten."))
                and constants.issuperset(node.all_input_nodes)
                and not node.is_impure()
                and not draws_random_numbers(node)
            )
        if is_constant:
            constants.add(node)
    return constants


def views_of_results(graph: Graph) -> set[Node]:
    """The caller may count on the strides of these, and on what they share their memory with."""
    waiting = list(graph.output_node().all_input_nodes)
    views = set()
    while waiting:
        node = waiting.pop()
        source: Any = node.args[0] if node.target is operator.getitem else node
        if _is_among(source, VIEWS):
            views |= {node, source, *source.users} if source is not node else {node}
            waiting.append(source.args[0])
    return views


def _refusals(graph: Graph, constants: Values, values: Values) -> dict[Node, str]:
    refusals = {}
    views = views_of_results(graph)
    for node in graph.nodes:
        if node.op != "call_function" or node in constants or node in views or _is_size(node):
            refusals[node] = ""
            continue
        try:
            write_node(Writer(), node)
            tensors = (
                values[each] for each in node.all_input_nodes if torch.is_tensor(values[each])
            )
            require(
                all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in tensors),
                "its tensors are of a subclass",
            )
            _require_finite_weights(node, constants)
        except UnsupportedError as reason:
            refusals[node] = str(reason)
    # An operator with several outputs goes where all of them go.
    for node in graph.nodes:
        if isinstance(traced(node), list | tuple):
            group = [node, *(user for user in node.users if user.target is operator.getitem)]
            if reasons := [refusals[each] for each in group if each in refusals]:
                refusals |= dict.fromkeys(group, reasons[0])
    return refusals


def _stages(graph: Graph, left: Mapping[Node, str], constants: Values) -> dict[Node, int]:
    """A node's stage counts the times that a path to it leaves Hone."""
    stages: dict[Node, int] = {}
    least = last = weights = 0
    for node in graph.nodes:
        sources = [each for each in node.all_input_nodes if node in left or not _is_size(each)]
        stage = max(
            (stages[each] + (node in left and each not in left) for each in sources), default=0
        )
        if node not in left:
            own = sum(
                constants[each].nbytes for each in sources if torch.is_tensor(constants.get(each))
            )
            if (weights := weights + own) > _MOST_PART_BYTES:
                least, weights = last + 1, own
            stage = max(stage, least)
        elif node.op == "output" or operator_of(node) == aten.copy_ or draws_random_numbers(node):
            stage = last + 1  # These keep their order, and come after all that was before them.
        stages[node] = stage
        last = max(last, stage)
    return stages


def _components(nodes: list[Node]) -> list[list[Node]]:
    unseen = set(nodes)
    components = []
    for first in nodes:
        members, waiting = set(), [first]
        while waiting:
            if (node := waiting.pop()) in unseen:
                unseen.remove(node)
                members.add(node)
                waiting += [*node.users, *node.all_input_nodes]
        if members:
            components.append([node for node in nodes if node in members])
    return components


def _macs(node: Node, values: Values) -> int:
    if "conv" in str(node.target):
        return int(values[node].numel() * values[node.all_input_nodes[1]][0].numel())
    rows: Any = node.args[1 if operator_of(node) == aten.addmm else 0]
    return int(values[node].numel() * values[rows].shape[-1])


def _part_of(nodes: list[Node], constants: Values, values: Values) -> Part:
    members = set(nodes)

    def is_needed_outside(node: Node) -> bool:
        """A size that only the part reads is computed there too."""
        return any(
            user not in members and (not _is_size(user) or is_needed_outside(user))
            for user in node.users
        )

    read = dict.fromkeys(each for node in nodes for each in node.all_input_nodes)
    sources = [each for each in read if each not in members and not _is_size(each)]
    return Part(
        nodes,
        inputs=[each for each in sources if each not in constants and 0 not in values[each].shape],
        constants=[each for each in sources if each in constants],
        outputs=list(filter(is_needed_outside, nodes)),
        macs=sum(_macs(node, values) for node in nodes if _is_among(node, PRODUCTS)),
    )


def partition(graph: Graph, values: Values) -> Partition:
    """`values` has the example's, for all nodes. Each part has a convolution or a product."""
    constants = {node: values[node] for node in _constant_nodes(graph)}
    left = _refusals(graph, constants, values)
    by_stage = collections.defaultdict(list)
    for node, stage in _stages(graph, left, constants).items():
        by_stage[stage].append(node)
    found = Partition(
        layers=[node for node in graph.nodes if _is_among(node, LAYERS) and node not in constants],
        refusals={node: reason for node, reason in left.items() if reason},
    )
    for _, nodes in sorted(by_stage.items()):
        found.order += [node for node in nodes if node in left]
        for component in _components([node for node in nodes if node not in left]):
            part = _part_of(component, constants, values)
            found.order += [part] if part.macs > 0 and part.outputs else component
    return found
