"""A captured graph with tuned layers in it, whose packed weights follow the model's."""

import dataclasses
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import torch
from torch.fx import GraphModule, Node, map_arg
from torch.utils import _pytree as pytree

from .._results import Error
from .._runtime import Kernel
from ._calls import PLAIN_TENSORS, form_of, share_memory
from ._capture import Capture, copy_of, rehearsal, results_agree, same_values
from ._gradients import Gradients
from ._layer import TunedLayer
from ._result_tensor import ResultTensor
from ._rewrite import LayerReport, find_winners, rewrite
from ._writes import WriteWatch


class UnservedError(Exception):
    """Says why the model itself must serve a call. Nothing has been run or changed."""


def _is_dense(value: Any) -> bool:
    return type(value) in PLAIN_TENSORS and value.layout == torch.strided and not value.is_nested


def _kind_of(tensor: torch.Tensor) -> object:
    return tensor.shape, tensor.dtype, tensor.device


def _evaluate(module: GraphModule, nodes: Iterable[Node], values: dict[Node, Any]) -> None:
    """Adds the present values of these constant nodes, and of all that they are computed from."""
    for node in nodes:
        target: Any = node.target
        if node in values:
            continue
        if node.op == "get_attr":
            values[node] = operator.attrgetter(target)(module)
        else:
            _evaluate(module, node.all_input_nodes, values)
            arguments: Any = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = target(*arguments[0], **arguments[1])


class Program:
    """Calling it gives the model's result, or raises `UnservedError`. It is thread-safe."""

    # These are the arguments of the `WriteWatch`.
    _read: list[torch.Tensor]
    _exposed: list[torch.Tensor]
    _others: list[torch.Tensor]

    def __init__(self, captured: Capture, load: Callable[[str], Kernel]) -> None:
        self.captured = captured
        self.load = load
        self.layers: tuple[LayerReport, ...] = ()
        if captured.module is None:
            return
        self._module = captured.module
        state = captured.state
        self._form = form_of(*pytree.tree_flatten(captured.example))
        self._gradients = Gradients(state)
        self._can_replay = (
            state.can_substitute() and not captured.has_effects and not captured.has_outsiders
        )
        self._repacking = threading.Lock()
        with rehearsal(state):
            self._reports, self._winners = find_winners(
                self._module, copy_of(captured.example), captured.fusions, load
            )
        self._install(self._winners, {})
        self._choose_what_to_watch()
        # The check of the result also shows which tensors a call takes the marks from.
        trial = WriteWatch(self._read, [], [])
        with rehearsal(state):
            if not results_agree(self._run(*copy_of(captured.example)), captured.expected):
                raise Error("on the example, the optimised model's output is not the original's")
        self._exposed = trial.unmarked()
        exposed = set(map(id, self._exposed))
        self._read = [tensor for tensor in self._read if id(tensor) not in exposed]
        self._watch = WriteWatch(self._read, self._exposed, self._others)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an optimised model cannot be pickled; save its original instead")

    def _choose_what_to_watch(self) -> None:
        state = self.captured.state
        values: dict[Node, Any] = {}
        with torch.no_grad():
            for index in self._winners:
                _evaluate(self._module, self.captured.fusions[index].constant_inputs, values)
        packed = [value for node, value in values.items() if node.op == "get_attr"]
        # The graph reads parameters and buffers where they lie, but may hold the values of others.
        registered = {*map(id, state.model.parameters()), *map(id, state.model.buffers())}
        loose = [tensor for tensor in state.tensors if id(tensor) not in registered]
        self._loose = [(tensor, tensor.detach().clone()) for tensor in loose]
        self._kinds = list(map(_kind_of, state.tensors))
        read = {id(tensor): tensor for tensor in packed + loose if _is_dense(tensor)}
        self._read = list(read.values())
        used = [node for node in self._module.graph.find_nodes(op="get_attr") if node.users]
        _evaluate(self._module, used, values)
        self._others = [
            value for node in used if _is_dense(value := values[node]) and id(value) not in read
        ]

    def _install(self, layers: dict[int, TunedLayer], refusals: dict[int, str]) -> None:
        fusions = self.captured.fusions
        pairs = [(fusions[index], layer) for index, layer in layers.items()]
        self._run = rewrite(self._module, pairs).forward
        self.layers = tuple(
            dataclasses.replace(report, left_because=refusals.get(index, report.left_because))
            for index, report in enumerate(self._reports)
        )

    def _repack(self) -> None:
        if list(map(_kind_of, self.captured.state.tensors)) != self._kinds:
            raise UnservedError("a tensor of the model has changed its shape, type or device")
        if not all(same_values(*pair) for pair in self._loose):
            raise UnservedError("a tensor that is neither a parameter nor a buffer has changed")
        watch = WriteWatch(self._read, self._exposed, self._others)
        layers, refusals = {}, {}
        for index, layer in self._winners.items():
            fusion = self.captured.fusions[index]
            values: dict[Node, Any] = {}
            try:
                _evaluate(self._module, fusion.constant_inputs, values)
                layers[index] = layer.repacked(fusion.constants(values))
            except Error as error:
                refusals[index] = str(error)
        self._winners |= layers
        self._install(layers, refusals)
        self._watch = watch

    def __call__(self, arguments: Sequence[Any]) -> Any:
        if self.captured.obstacle:
            raise UnservedError(self.captured.obstacle)
        leaves, structure = pytree.tree_flatten(arguments)
        if form_of(leaves, structure) != self._form:
            raise UnservedError("this call differs from the example")
        state = self.captured.state
        if state.has_changed():
            if any(module.training for module in state.model.modules()):
                raise UnservedError("the model is in training mode")
            if state.hooks():
                raise UnservedError("the model has hooks")
            raise UnservedError("a part of the model was replaced since it was optimised")
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if self.captured.has_effects and share_memory(tensors):
            raise UnservedError("the model may write to arguments that share memory")

        trainable: list[torch.Tensor] = []
        tracked: list[torch.Tensor] = []
        if torch.is_grad_enabled() and not torch.is_inference_mode_enabled():
            trainable = self._gradients.trainable()
            tracked = [tensor for tensor in tensors if tensor.requires_grad]
            # A caller who tracks an argument will run backward, which then costs less on the model.
            is_training = any(type(tensor) is not ResultTensor for tensor in tracked)
            if is_training or ((trainable or tracked) and not self._can_replay):
                raise UnservedError("this call needs gradients")

        with torch.no_grad():
            if self._watch.has_seen_write():
                with self._repacking:
                    if self._watch.has_seen_write():
                        self._repack()
            result = self._run(*arguments)
        if trainable or tracked:
            return self._gradients.attach(result, leaves, structure, trainable)
        return result
