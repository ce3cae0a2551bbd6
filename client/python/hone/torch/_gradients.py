"""Gives results from the kernels the model's gradients, at almost no cost to inference.

A call cannot know whether `backward` will follow, and it rarely does. So the call only keeps its
arguments, and `backward` runs the model on them, as activation checkpointing does.
"""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._results import Error
from ._calls import Call, with_tensors
from ._result_tensor import as_result
from ._state import ModelState

_version_of = operator.attrgetter("_version")
_requires_grad = operator.attrgetter("requires_grad")
# Two replays at once could each take the other's aliases for the model's own tensors.
_replaying = threading.RLock()


class Gradients:
    """The model must give the same result when it is run again, and write to nothing."""

    def __init__(self, state: ModelState) -> None:
        self.state = state
        self._tensors = [tensor for tensor in state.tensors if not tensor.is_inference()]

    def trainable(self) -> list[torch.Tensor]:
        return list(filter(_requires_grad, self._tensors))

    def versions(self) -> list[int]:
        return list(map(_version_of, self._tensors))

    def attach(self, result: Any, given: Call, trainable: Sequence[torch.Tensor]) -> Any:
        """Gives `result` a history that leads to `trainable` and to the call's tensors."""
        inputs = [tensor.clone() if tensor.is_inference() else tensor for tensor in given.tensors]
        call = _Call(self, self.versions(), given, trainable)
        if isinstance(result, torch.Tensor):
            return as_result(_apply(call, [result], *inputs, *trainable)[0])
        results, result_structure = pytree.tree_flatten(result)
        outputs = _apply(call, list(filter(torch.is_tensor, results)), *inputs, *trainable)
        return pytree.tree_unflatten(with_tensors(results, as_result(outputs)), result_structure)


@dataclass
class _Call:
    gradients: Gradients
    versions: list[int]
    given: Call
    trainable: Sequence[torch.Tensor]


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    """The replay stops at an alias, so the tensor's own hooks and history run only once."""
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: _Call, outputs: list[torch.Tensor], *sources: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        ctx.call = call
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*sources[: len(sources) - len(call.trainable)])
        # Autograd would forbid the caller to edit a view in place.
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        call: _Call = ctx.call
        state = call.gradients.state
        is_higher_order = torch.is_grad_enabled()
        needed = ctx.needs_input_grad[2:]
        with _replaying, state.plain_inference(), torch.enable_grad():
            if state.has_changed() or call.gradients.versions() != call.versions:
                raise Error("the model has changed since the call; run backward before changing it")
            sources = [
                _alias(source) if is_needed else source
                for source, is_needed in zip(
                    (*ctx.saved_tensors, *call.trainable), needed, strict=True
                )
            ]
            count = len(sources) - len(call.trainable)
            try:
                state.substitute(dict(zip(map(id, call.trainable), sources[count:], strict=True)))
                result = call.given.apply(state.model, sources[:count])
                outputs = filter(torch.is_tensor, pytree.tree_leaves(result))
                # This runs before the aliases go, since the model may itself use checkpoints.
                found = _differentiate(list(outputs), incoming, sources, needed, is_higher_order)
            finally:
                state.restore()
        return None, None, *found


# `_Replay.apply` would first look at each parameter for torch.func, which is never active here.
_apply: Any = super(torch.autograd.Function, _Replay).apply


def _differentiate(
    outputs: Sequence[torch.Tensor],
    incoming: Sequence[torch.Tensor | None],
    sources: Sequence[torch.Tensor],
    needed: Sequence[bool],
    is_higher_order: bool,
) -> list[torch.Tensor | None]:
    pairs = [
        (output, gradient)
        for output, gradient in zip(outputs, incoming, strict=True)
        if gradient is not None and output.requires_grad
    ]
    if not pairs:
        return [None] * len(sources)
    found = iter(
        torch.autograd.grad(
            [output for output, _ in pairs],
            [source for source, is_needed in zip(sources, needed, strict=True) if is_needed],
            [gradient for _, gradient in pairs],
            create_graph=is_higher_order,
            allow_unused=True,
        )
    )
    return [next(found) if is_needed else None for is_needed in needed]
