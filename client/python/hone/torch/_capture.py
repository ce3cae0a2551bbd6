"""Exports a model, and finds out whether the graph can stand for it. The model is left as it is."""

import contextlib
import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Interpreter
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .._results import BadInputError
from ._fusions import Fusion, aten, find_fusions
from ._rewrite import agree, loosen_layouts
from ._state import ModelState


@dataclass
class Capture:
    state: ModelState
    example: tuple[Any, ...]
    obstacle: str = ""  # Why no graph can stand for the model. If there is one, the rest is empty.
    module: GraphModule | None = None
    fusions: list[Fusion] = field(default_factory=list)
    expected: Any = None
    has_effects: bool = False  # A call writes to an argument or a buffer, or draws random numbers.
    has_outsiders: bool = False  # A call reads a trainable tensor that the model does not hold.


def copy_of(arguments: Sequence[Any]) -> Any:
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
    with state.plain_inference(), torch.no_grad(), torch.random.fork_rng(devices=[]):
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


def capture(model: torch.nn.Module, example: tuple[Any, ...]) -> Capture:
    """Captures the model as it is in eval mode and without hooks, whatever it is now."""
    example = copy_of(example)
    found = ModelState(model)
    has_hooks = bool(found.hooks())
    with found.plain_inference(), _keeping_other_generators():
        before = ModelState(model)
        try:
            captured = _capture(before, example)
        except Exception as error:
            before.restore()
            if has_hooks:
                return Capture(before, example, "the model cannot be captured without its hooks")
            raise BadInputError(f"torch.export cannot capture the model: {error}") from error
        if captured.obstacle:
            before.restore()
    return captured


def _capture(before: ModelState, example: tuple[Any, ...]) -> Capture:
    model = before.model
    # A first call may fill caches, so it is the second that shows what each call does.
    with rehearsal(before):
        with (outsiders := _OutsiderFinder(before)):
            first = model(*copy_of(example))
        first = copy_of(first)
    state = ModelState(model)
    with rehearsal(state) as written:
        generator = torch.get_rng_state()
        expected = copy_of(model(*copy_of(example)))
        draws = not torch.equal(torch.get_rng_state(), generator)
    if state.has_changed():
        return Capture(before, example, "each call changes the model's attributes")
    if not results_agree(first, expected):
        return Capture(before, example, "the model gives different results for the same arguments")

    with rehearsal(state):
        try:
            module = _export(model, copy_of(example))
        finally:
            state.restore()
    if any("as_strided" in str(node.target) for node in module.graph.nodes):
        return Capture(before, example, "the model depends on how its tensors lie in memory")
    loosen_layouts(module)
    with rehearsal(state) as written_by_graph:
        tracer = Interpreter(module, garbage_collect_values=False)
        result = copy_of(tracer.run(*copy_of(example)))
        fusions = find_fusions(module.graph, tracer.env)
    writes_alike = list(map(id, written)) == list(map(id, written_by_graph))
    if not (writes_alike and results_agree(result, expected)):
        return Capture(before, example, "the graph from torch.export does not do as the model does")
    writes = any(node.target == aten.copy_.default for node in module.graph.nodes)
    return Capture(
        state, example, "", module, fusions, expected, draws or writes, outsiders.has_found
    )


def _export(model: torch.nn.Module, example: tuple[Any, ...]) -> GraphModule:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", "The tensor attributes? .* assigned during export")
        # With no decompositions, this only replaces what works in place.
        program = torch.export.export(model, example, strict=False).run_decompositions({})
        module: Any = program.module()
    assert isinstance(module, GraphModule)
    return module
