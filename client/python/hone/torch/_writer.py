"""Writes nodes of an exported graph as an ONNX model, which libhone and the tuner take."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from torch.fx import Node

_OPSET = 23
TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.int64: TensorProto.INT64,
    torch.int32: TensorProto.INT32,
    torch.int8: TensorProto.INT8,
    torch.uint8: TensorProto.UINT8,
    torch.bool: TensorProto.BOOL,
}
_ARITHMETIC = {"Add": "Add", "Mul": "Mul", "Max": "Max", "Min": "Min", "FloorDiv": "Div"}


class UnsupportedError(Exception):
    """Says why a node stays with PyTorch."""


def traced(value: Any) -> Any:
    """What tracing knows of a node's value. Anything else stands for itself."""
    return value.meta.get("val") if isinstance(value, Node) else value


def formula_of(size: Any) -> Any:
    """A size as a number, or as a SymPy expression."""
    size = traced(size)
    if not isinstance(size, torch.SymInt):
        return size
    return int(size.node.expr) if size.node.expr.is_Integer else size.node.expr


def shape_of(value: Any) -> list[Any]:
    return list(map(formula_of, traced(value).shape))


def size_names(inputs: Iterable[Node]) -> dict[Any, str]:
    """Names the open sizes. Hone reads a name that is a sum of others as that sum."""
    formulas = [size for node in inputs for size in shape_of(node) if not isinstance(size, int)]
    names: dict[Any, str] = {}
    for formula in dict.fromkeys(formulas):
        terms = formula.args if formula.is_Add else (formula,)
        is_sum = all(
            each in formulas if each.is_Symbol else each.is_Integer and each > 0 for each in terms
        )
        names[formula] = "+".join(map(str, terms)) if is_sum else f"size{len(names)}"
    return names


def _tensor_proto(name: str, tensor: torch.Tensor) -> TensorProto:
    # This is a copy, since giving NumPy the model's own memory would count as a write.
    own = tensor.detach().resolve_neg().clone(memory_format=torch.contiguous_format)
    data = own.reshape(-1).view(torch.uint8).cpu().numpy().tobytes()
    return TensorProto(name=name, data_type=TYPES[own.dtype], dims=own.shape, raw_data=data)


class Writer:
    """Without `inputs` it only tries a node out, and needs no constants."""

    def __init__(
        self,
        inputs: Sequence[Node] | None = None,
        constant: Callable[[Node], torch.Tensor | None] = lambda node: None,
    ) -> None:
        self._inputs = inputs
        self._constant = constant
        self._graph = onnx.GraphProto(name="part")
        self._names: dict[Node, str] = {}
        self._count = 0
        self._label = ""

    def begin(self, node: Node) -> None:
        self._label = node.name

    def end(self, node: Node, name: str) -> None:
        self._names[node] = name

    def _fresh(self) -> str:
        self._count += 1
        return f"{self._label}/{self._count}"

    def name(self, value: Node | str | None) -> str:
        if not isinstance(value, Node):
            return value or ""
        if value not in self._names:
            self._names[value] = value.name
            if (tensor := self._constant(value)) is not None:
                self._graph.initializer.append(_tensor_proto(value.name, tensor))
        return self._names[value]

    def op(self, kind: str, *inputs: Node | str | None, **attributes: Any) -> str:
        """Adds a node with the name of the one that is being written, and gives its output."""
        result = self._fresh()
        names = list(map(self.name, inputs))
        self._graph.node.append(helper.make_node(kind, names, [result], self._label, **attributes))
        return result

    def tensor(self, values: Any, dtype: torch.dtype) -> str:
        try:
            proto = _tensor_proto(self._fresh(), torch.tensor(values, dtype=dtype, device="cpu"))
        except (RuntimeError, TypeError) as error:
            raise UnsupportedError(f"its constant {values} is no {dtype}") from error
        self._graph.initializer.append(proto)
        return str(proto.name)

    def sizes(self, sizes: Iterable[Any]) -> str:
        """A list of whole numbers, of which some may follow from the inputs' shapes."""
        formulas = list(map(formula_of, sizes))
        if all(isinstance(each, int) for each in formulas):
            return self.tensor(formulas, torch.int64)
        return self.op("Concat", *map(self._size, formulas), axis=0)

    def _size(self, formula: Any) -> str:
        if isinstance(formula, int) or formula.is_Integer:
            return self.tensor([int(formula)], torch.int64)
        if self._inputs is None and formula.is_Symbol:
            return str(formula)
        for node in self._inputs or ():
            if formula in (shape := shape_of(node)):
                return self.op(
                    "Shape", node, start=shape.index(formula), end=shape.index(formula) + 1
                )
        kind = _ARITHMETIC.get(type(formula).__name__)
        # ONNX's division rounds towards zero.
        if kind is None or (
            kind == "Div" and not all(each.is_nonnegative for each in formula.args)
        ):
            raise UnsupportedError(f"the size {formula} does not follow from its inputs' shapes")
        return functools.reduce(functools.partial(self.op, kind), map(self._size, formula.args))

    def typed(self, value: Any, dtype: torch.dtype) -> str:
        """A tensor, a size or a number, as a tensor of this type."""
        own = traced(value)
        if isinstance(own, torch.Tensor):
            return self.name(value) if own.dtype == dtype else self.cast(value, dtype)
        if isinstance(own, torch.SymInt):
            return self.cast(self.op("Reshape", self.sizes([own]), self.sizes([])), dtype)
        return self.tensor(own, dtype)

    def cast(self, value: Node | str, dtype: torch.dtype) -> str:
        return self.op("Cast", value, to=TYPES[dtype])

    def reshaped(self, value: Node | str, shape: Sequence[Any]) -> str:
        is_open = [not isinstance(size, int) for size in shape]
        if sum(is_open) == 1:
            shape = [-1 if each else size for size, each in zip(shape, is_open, strict=True)]
        return self.op("Reshape", value, self.sizes(shape))

    def model(self, outputs: Sequence[Node]) -> onnx.ModelProto:
        names = size_names(self._inputs or ())
        for node in self._inputs or ():
            shape = [names.get(size, size) for size in shape_of(node)]
            kind = TYPES[traced(node).dtype]
            self._graph.input.append(helper.make_tensor_value_info(node.name, kind, shape))
        for node in outputs:
            self._graph.node.append(helper.make_node("Identity", [self.name(node)], [node.name]))
            kind = TYPES[traced(node).dtype]
            self._graph.output.append(helper.make_tensor_value_info(node.name, kind, None))
        return helper.make_model(self._graph, opset_imports=[helper.make_opsetid("", _OPSET)])
