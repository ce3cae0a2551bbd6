"""Finds the runs of nodes in an exported graph that one kernel can compute."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, Node

from .._results import Error

aten = torch.ops.aten
Values = Mapping[Node, Any]

_CONVOLUTIONS = (aten.conv1d, aten.conv2d, aten.conv3d)
_TRANSPOSED = (aten.conv_transpose1d, aten.conv_transpose2d, aten.conv_transpose3d)
_DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
_FLOAT32 = torch.finfo(torch.float32)
# Trained models have dead channels, whose weights underflow when they are folded. That is allowed
# where the bias hides the loss for all inputs up to this size.
_LARGEST_INPUT = 2.0**64
_ACTIVATIONS = {
    aten.relu: "relu",
    aten.relu6: "relu6",
    aten.hardswish: "hardswish",
    aten.sigmoid: "sigmoid",
    aten.silu: "silu",
}


@dataclass
class Fusion:
    """A Conv or Linear node, and those after it that it takes in."""

    nodes: list[Node]
    input: Node
    weights: Node
    bias: Node | None
    workload: str = ""
    obstacle: str = ""  # Why no kernel can compute it.
    norm: dict[str, Any] = field(default_factory=dict)
    residual: Node | None = None

    @property
    def is_convolution(self) -> bool:
        return _operator(self.nodes[0]) is not aten.linear

    @property
    def constant_inputs(self) -> list[Node]:
        """The nodes whose values `constants` reads."""
        norm = [each for name, each in self.norm.items() if name != "input"]
        return [each for each in (self.weights, self.bias, *norm) if isinstance(each, Node)]

    def constants(self, values: Values) -> list[torch.Tensor]:
        """The weights and the bias, with the batch norm folded in.

        This raises `Error` if they are not finite, or if folding would change the layer's result.
        """
        given = [values[node] for node in (self.weights, self.bias) if node is not None]
        if not all(each.isfinite().all() for each in given):
            raise Error("its weights are not all finite")
        folded = _fold(self, self.norm, values) if self.norm else given
        if folded is None:
            raise Error("its batch norm cannot be folded within rounding")
        # These are copies, since giving libhone the model's own memory would count as a write.
        return [each.clone(memory_format=torch.contiguous_format) for each in folded]


def _fold(fusion: Fusion, norm: Mapping[str, Any], values: Values) -> list[torch.Tensor] | None:
    """The weights and the bias that take in a batch norm, or None if their type cannot hold them.

    They must be as exact as float32 would make them, since PyTorch sums and normalises in that
    type. Rounding each weight to 16 bits gives an error that grows with the inputs, not the output.
    """

    def part(node: Node | None, absent: float) -> Any:
        return absent if node is None else values[node].double()

    scale = part(norm["weight"], 1) / torch.sqrt(part(norm["running_var"], 1) + norm["eps"])
    bias = (part(fusion.bias, 0) - part(norm["running_mean"], 0)) * scale + part(norm["bias"], 0)
    weights = values[fusion.weights]
    # Both kinds of layer are viewed as [group, output, input, taps].
    if is_transposed := _operator(fusion.nodes[0]) in _TRANSPOSED:
        groups = _arguments(fusion.nodes[0])["groups"]
        grouped = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)
        grouped = grouped.transpose(1, 2)
    else:
        grouped = weights.reshape(1, *weights.shape[:2], -1)
    exact = grouped.double() * scale.view(len(grouped), -1, 1, 1)
    rounded, rounded_bias = exact.to(weights.dtype), bias.to(weights.dtype)
    if not (rounded.isfinite().all() and rounded_bias.isfinite().all()):
        return None

    lost = (rounded - exact).abs().sum((2, 3)).flatten()
    size = exact.abs().sum((2, 3)).flatten() + bias.abs() / _LARGEST_INPUT
    if (lost > _FLOAT32.eps * size).any():
        return None
    if ((rounded_bias - bias).abs() > _FLOAT32.eps * (bias.abs() + _FLOAT32.tiny)).any():
        return None
    rounded = rounded.transpose(1, 2) if is_transposed else rounded
    return [rounded.reshape(weights.shape), rounded_bias]


def _operator(node: Node) -> Any:
    return getattr(node.target, "overloadpacket", node.target)


def _arguments(node: Node) -> dict[str, Any]:
    target: Any = node.target
    declared = target._schema.arguments
    given = dict(zip((argument.name for argument in declared), node.args, strict=False))
    return {each.name: each.default_value for each in declared} | given | dict(node.kwargs)


def _constant_nodes(graph: Graph) -> set[Node]:
    constants: set[Node] = set()
    for node in graph.nodes:
        if node.op == "get_attr":
            is_constant = not any(_operator(user) == aten.copy_ for user in node.users)
        else:
            is_constant = (
                node.op == "call_function"
                and (node.target is operator.getitem or str(node.target).startswith("aten."))
                and constants.issuperset(node.all_input_nodes)
                and torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ())
            )
        if is_constant:
            constants.add(node)
    return constants


def _shape_text(node: Node, x: torch.Tensor, weights: torch.Tensor) -> str:
    if _operator(node) == aten.linear:
        return f"gemm m={math.prod(x.shape[:-1])} n={weights.shape[0]} k={x.shape[-1]} b=nk"
    given = _arguments(node)
    rank = weights.dim() - 2

    def each_axis(name: str) -> list[int]:
        sizes = list(given[name])
        return sizes * rank if len(sizes) == 1 else sizes

    def text(sizes: Iterable[int]) -> str:
        return "x".join(map(str, sizes))

    pad = given["padding"] if isinstance(given["padding"], str) else text(each_axis("padding"))
    shared = (
        f"n={x.shape[0]} c={x.shape[1]} in={text(x.shape[2:])} filter={text(weights.shape[2:])} "
        f"stride={text(each_axis('stride'))} dilation={text(each_axis('dilation'))} pad={pad} "
        f"groups={given['groups']}"
    )
    if _operator(node) in _CONVOLUTIONS:
        return f"conv k={weights.shape[0]} {shared}"
    outputs = weights.shape[1] * given["groups"]
    return f"deconv k={outputs} {shared} output_pad={text(each_axis('output_padding'))}"


def _is_plain(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def _obstacle(fusion: Fusion, values: Values, constants: set[Node]) -> str:
    x, weights = values[fusion.input], values[fusion.weights]
    if not constants.issuperset(filter(None, (fusion.weights, fusion.bias))):
        return "its weights are not constant"
    if not (_is_plain(x) and _is_plain(weights)):
        return "its tensors are sparse, or of a subclass"
    traced: Any = fusion.input.meta.get("val", x)
    if not all(isinstance(size, int) for size in traced.shape):
        return "its input's shape depends on the data"
    if not x.is_cpu:
        return "it is not on the CPU"
    if x.dtype not in _DTYPES or not x.dtype == weights.dtype == values[fusion.nodes[0]].dtype:
        return "its tensors are not all float32, float16 or bfloat16"
    if x.numel() == 0 or weights.numel() == 0:
        return "it is empty"
    if weights.dim() != (x.dim() if fusion.is_convolution else 2):
        return "its input has no batch axis, or its weights too few axes"
    return ""


def _activation(node: Node) -> str | None:
    kind = _operator(node)
    if kind == aten.hardtanh:
        given = _arguments(node)
        return "relu6" if (given["min_val"], given["max_val"]) == (0, 6) else None
    if kind == aten.gelu:
        return "gelu" if _arguments(node)["approximate"] == "none" else None
    return _ACTIVATIONS.get(kind)


def _extend(fusion: Fusion, values: Values, constants: set[Node], taken: set[Node]) -> list[str]:
    """Takes in a batch norm, a residual and an activation, and gives the epilogue."""

    def only_reader(node: Node) -> Node | None:
        readers = list(node.users)
        return readers[0] if len(readers) == 1 and readers[0] not in taken else None

    output = values[fusion.nodes[0]]
    reader = only_reader(fusion.nodes[-1])
    if reader and _operator(reader) == aten._native_batch_norm_legit_no_training:
        picker = only_reader(reader)
        if (
            picker is not None
            and (picker.target, picker.args[1]) == (operator.getitem, 0)
            and constants.issuperset(reader.all_input_nodes[1:])
            and (fusion.is_convolution or output.dim() == 2)
            and _fold(fusion, _arguments(reader), values) is not None
        ):
            fusion.norm = _arguments(reader)
            fusion.nodes += [reader, picker]
            reader = only_reader(picker)
    epilogue = ["bias"] if fusion.norm or fusion.bias else []

    if reader and reader.target == aten.add.Tensor and _arguments(reader)["alpha"] == 1:
        others = [node for node in reader.all_input_nodes if node is not fusion.nodes[-1]]
        other: Any = values[others[0]] if others else None
        if _is_plain(other) and (other.shape, other.dtype) == (output.shape, output.dtype):
            fusion.residual = others[0]
            fusion.nodes.append(reader)
            epilogue.append("add")
            reader = only_reader(reader)
    if reader and (activation := _activation(reader)):
        fusion.nodes.append(reader)
        epilogue.append(activation)
    return epilogue


def find_fusions(graph: Graph, values: Values) -> list[Fusion]:
    """One for each Conv and Linear node, in the graph's order."""
    constants = _constant_nodes(graph)
    taken: set[Node] = set()
    fusions = []
    # Of two layers that are added, the later one takes the other as its residual.
    for node in reversed(list(graph.nodes)):
        if _operator(node) not in (aten.linear, *_CONVOLUTIONS, *_TRANSPOSED):
            continue
        given = _arguments(node)
        fusion = Fusion([node], given["input"], given["weight"], given["bias"])
        fusion.obstacle = _obstacle(fusion, values, constants)
        if not fusion.obstacle:
            x = values[fusion.input]
            epilogue = "+".join(_extend(fusion, values, constants, taken)) or "none"
            shape = _shape_text(node, x, values[fusion.weights])
            fusion.workload = f"{shape} dtype={_DTYPES[x.dtype]} epilogue={epilogue}"
        taken.update(fusion.nodes)
        fusions.append(fusion)
    return fusions[::-1]
