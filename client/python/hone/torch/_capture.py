"""Exports a model, and finds out whether the graph can stand for it. The model is left as it is."""

import contextlib
import random
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Interpreter
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .._results import BadInputError
from ._calls import Call, with_tensors
from ._devices import generator_states, gpus_in_use
from ._rewrite import agree, loosen_layouts
from ._rules import aten
from ._sizes import OpenAxes
from ._state import ModelState


class NoGraphError(Exception):
    """Says why no graph can stand for a model."""


class SeveralGraphsError(NoGraphError):
    """The model is not one graph, though pieces of it may be."""


@dataclass
class Capture:
    state: ModelState
    example: Call
    open_axes: OpenAxes
    module: GraphModule  # It takes the example's tensors.
    expected: Any
    has_effects: bool  # A call writes to an argument or a buffer, or draws random numbers.
    has_outsiders: bool  # A call reads a trainable tensor that the model does not hold.


def copy_of(arguments: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), arguments)


def same_values(one: torch.Tensor, other: torch.Tensor) -> bool:
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    if one.layout != torch.strided:
        one, other = one.to_dense(), other.to_dense()
    return torch.equal(one, other) or bool(((one == other) | (one.isnan() & other.isnan())).all())


def results_agree(ours: Any, theirs: Any) -> bool:
    ours, theirs = pytree.tree_leaves(ours), pytree.tree_leaves(theirs)
    return len(ours) == len(theirs) and all(
        torch.is_tensor(one) and agree(one, other)
        for one, other in zip(ours, theirs, strict=True)
        if torch.is_tensor(other)
    )


@contextlib.contextmanager
def rehearsal(state: ModelState) -> Iterator[list[torch.Tensor]]:
    """Undoes all writes to the model's tensors and PyTorch's generator, and lists those tensors."""
    written: list[torch.Tensor] = []
    with state.plain_inference(), torch.no_grad(), torch.random.fork_rng(devices=gpus_in_use()):
        saved = [tensor.detach().clone() for tensor in state.tensors]
        try:
            yield written
        finally:
            for tensor, values in zip(state.tensors, saved, strict=True):
                if same_values(tensor, values):
                    continue
                written.append(tensor)
                if (tensor.shape, tensor.dtype) == (values.shape, values.dtype):
                    tensor.data.copy_(values)
                else:
                    tensor.data = values


@contextlib.contextmanager
def _keeping_other_generators() -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


class _OutsiderFinder(TorchFunctionMode):
    """Notices trainable tensors that reach a call by way of a closure or a global."""

    def __init__(self, state: ModelState) -> None:
        super().__init__()
        self._own = set(map(id, state.tensors))
        self.has_found = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for leaf in filter(torch.is_tensor, pytree.tree_leaves((args, kwargs))):
            if leaf.requires_grad and self._own.isdisjoint([id(leaf), id(leaf._base)]):
                self.has_found = True
        return func(*args, **(kwargs or {}))


def capture(model: torch.nn.Module, example: Call, open_axes: OpenAxes) -> Capture:
    """Captures the model as it is in eval mode and without hooks, whatever it is now.

    This raises `NoGraphError`, or `BadInputError` if the model itself fails on the example.
    """
    if not example.is_plain():
        raise SeveralGraphsError("an argument is no tensor, and no plain value")
    tensors = _with_open_sizes(copy_of(example.tensors), open_axes)
    example = replace(example, leaves=with_tensors(example.leaves, tensors), tensors=tensors)
    found = ModelState(model)
    has_hooks = bool(found.hooks())
    with found.plain_inference(), _keeping_other_generators():
        before = ModelState(model)
        try:
            return _capture(before, example, open_axes)
        except Exception as error:
            before.restore()
            if has_hooks and (
                isinstance(error, SeveralGraphsError) or not isinstance(error, NoGraphError)
            ):
                raise NoGraphError("the model cannot be captured without its hooks") from error
            if isinstance(error, NoGraphError):
                raise
            raise BadInputError(f"the model fails on the example: {error}") from error


def _with_open_sizes(tensors: list[torch.Tensor], open_axes: OpenAxes) -> list[torch.Tensor]:
    """Tracing fixes a size of 1, so such an axis is doubled if it was given a range."""
    for at, axes in enumerate(open_axes):
        for axis, ends in axes.items():
            if ends is not None and ends[1] > 1 and tensors[at].shape[axis] == 1:
                tensors[at] = torch.cat([tensors[at]] * 2, axis)
    return tensors


def _capture(before: ModelState, example: Call, open_axes: OpenAxes) -> Capture:
    model = before.model
    # A first call may fill caches, so it is the second that shows what each call does.
    with rehearsal(before):
        with (outsiders := _OutsiderFinder(before)):
            first = example.apply(model, copy_of(example.tensors))
        first = copy_of(first)
    state = ModelState(model)
    with rehearsal(state) as written:
        generators = generator_states()
        expected = copy_of(example.apply(model, copy_of(example.tensors)))
        draws = generator_states() != generators
    if state.has_changed():
        raise NoGraphError("each call changes the model's attributes")
    if not results_agree(first, expected):
        raise NoGraphError("the model gives different results for the same arguments")

    with rehearsal(state):
        try:
            module = _export(model, example, open_axes)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise SeveralGraphsError(f"torch.export cannot capture the model: {reason}") from error
        finally:
            state.restore()
    if any("as_strided" in str(node.target) for node in module.graph.nodes):
        raise NoGraphError("the model depends on how its tensors lie in memory")
    loosen_layouts(module)
    with rehearsal(state) as written_by_graph:
        result = copy_of(Interpreter(module).run(*copy_of(example.tensors)))
    writes_alike = list(map(id, written)) == list(map(id, written_by_graph))
    if not (writes_alike and results_agree(result, expected)):
        raise NoGraphError("the graph from torch.export does not do as the model does")
    writes = any(node.target == aten.copy_.default for node in module.graph.nodes)
    return Capture(
        state, example, open_axes, module, expected, draws or writes, outsiders.has_found
    )


class _OfTensors(torch.nn.Module):
    """It makes the example's call, with the tensors as its only arguments."""

    def __init__(self, model: torch.nn.Module, example: Call) -> None:
        super().__init__()
        self.model = model
        self._call = example.apply

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self._call(self.model, tensors)


def _export(model: torch.nn.Module, example: Call, open_axes: OpenAxes) -> GraphModule:
    shapes = tuple(
        {axis: torch.export.Dim.AUTO for axis in axes if tensor.shape[axis] > 1}
        for tensor, axes in zip(example.tensors, open_axes, strict=True)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", "The tensor attributes? .* assigned during export")
        program = torch.export.export(
            _OfTensors(model, example),
            tuple(copy_of(example.tensors)),
            dynamic_shapes=(shapes,) if any(shapes) else None,
            strict=False,
        )
        # With no decompositions, this only replaces what works in place.
        module: Any = program.run_decompositions({}).module()
    assert isinstance(module, GraphModule)
    return module
