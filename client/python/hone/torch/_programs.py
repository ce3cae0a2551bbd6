"""A model's programs: one for the example, and more as calls bring other sizes."""

import copy
import dataclasses
import inspect
import threading
from typing import Any

import torch

from .._results import Error
from ._calls import Call, UnservedError
from ._capture import NoGraphError, capture
from ._program import Program
from ._rewrite import LayerReport
from ._sizes import OpenAxes
from ._source import Source

_MOST_CAPTURES = 6


class Programs:
    """Calling it gives the model's result, or raises `UnservedError`. It is thread-safe."""

    def __init__(
        self, model: torch.nn.Module, example: Call, open_axes: OpenAxes, source: Source
    ) -> None:
        """Raises `NoGraphError`."""
        captured = capture(model, example, open_axes)
        self.state = captured.state
        self._signature = inspect.signature(model.forward)
        self._form = example.form()
        self._source = source
        self._programs = [Program(captured, source)]
        self._captures = 1
        self._capturing = threading.Lock()

    @property
    def layers(self) -> tuple[LayerReport, ...]:
        return self._programs[0].layers

    def __call__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        call = Call.of(self._signature, arguments, keywords)
        if call.form() != self._form:
            raise UnservedError("this call differs from the example")
        self.state.require_unchanged()
        return (self._program_for(call) or self._add_program(call))(call)

    def _program_for(self, call: Call) -> Program | None:
        return next((each for each in self._programs if each.takes(call.tensors)), None)

    def _add_program(self, call: Call) -> Program:
        """Each axis that has had two sizes is left open, so that one more graph serves the rest."""
        first = self._programs[0].captured
        with self._capturing:
            if known := self._program_for(call):
                return known
            if (
                self._captures == _MOST_CAPTURES
                or first.has_effects
                or any(0 in each.shape for each in call.tensors)
            ):
                raise UnservedError("no graph that was captured has this call's sizes")
            self._captures += 1
            open_axes: list[dict[int, Any]] = [{} for _ in call.tensors]
            for earlier in (program.captured for program in self._programs):
                for axes, given, seen, own in zip(
                    open_axes, earlier.open_axes, earlier.example.tensors, call.tensors, strict=True
                ):
                    differing = [
                        axis for axis in range(own.dim()) if own.shape[axis] != seen.shape[axis]
                    ]
                    axes.update(dict.fromkeys(differing) | dict(axes) | dict(given))
            # No graph that is open along an axis holds for a size of 1.
            open_axes = [
                {axis: ends for axis, ends in axes.items() if own.shape[axis] > 1}
                for axes, own in zip(open_axes, call.tensors, strict=True)
            ]
            try:
                # Tracing swaps a model's tensors, and other threads may be running this one.
                twin = copy.deepcopy(
                    self.state.model, {id(each): each for each in self.state.tensors}
                )
                captured = dataclasses.replace(capture(twin, call, open_axes), state=self.state)
                program = Program(captured, self._source)
            except (Error, NoGraphError, TypeError) as error:
                raise UnservedError(
                    f"it was not captured for this call's sizes ({error})"
                ) from error
            self._programs = [*self._programs, program]
            if not program.takes(call.tensors):
                raise UnservedError("no graph that was captured has this call's sizes")
            return program
