"""The module that `optimize` gives, which chooses at each call between kernels and the model."""

import copy
import inspect
import warnings
from typing import Any

import torch

from .._results import Error
from ._calls import active_mode, is_being_recorded
from ._capture import Capture, capture
from ._program import Program, UnservedError
from ._rewrite import LayerReport
from ._state import ModelState


class OptimizedModel(torch.nn.Module):
    """Gives what `original` would give now, with tuned kernels wherever they can give that."""

    def __init__(self, original: torch.nn.Module, program: Program) -> None:
        super().__init__()
        self.original = original
        self.training = False
        self._program = program

    @property
    def layers(self) -> tuple[LayerReport, ...]:
        return self._program.layers

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if not is_being_recorded():
            try:
                return self._program(self._positional(arguments, keywords))
            except UnservedError as reason:
                warnings.warn(f"hone.torch: {reason}, so the original model runs", stacklevel=1)
        return self.original(*arguments, **keywords)

    def _positional(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        if mode := active_mode():
            raise UnservedError(f"{mode} is active")
        if self._modules["original"] is not self._program.captured.state.model:
            raise UnservedError("the model was replaced")
        if not keywords:
            return arguments
        bound = inspect.signature(self.original.forward).bind(*arguments, **keywords)
        if bound.kwargs:
            raise UnservedError("this call differs from the example")
        return bound.args

    def __prepare_scriptable__(self) -> torch.nn.Module:
        return self.original

    def __deepcopy__(self, memo: dict[int, Any]) -> "OptimizedModel":
        """The copy has a model of its own, which is captured afresh for the same kernels."""
        other = memo[id(self)] = object.__new__(type(self))
        attributes = {name: each for name, each in vars(self).items() if name != "_program"}
        vars(other).update(copy.deepcopy(attributes, memo))
        example, load = self._program.captured.example, self._program.load
        try:
            other._program = Program(capture(other.original, example), load)
        except Error:
            obstacle = "the model no longer takes the example"
            other._program = Program(Capture(ModelState(other.original), example, obstacle), load)
        return other
