"""The module that `optimize` gives, which chooses at each call between kernels and the model."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch

from ._calls import Call, UnservedError, active_mode, is_being_recorded
from ._capture import NoGraphError, SeveralGraphsError
from ._programs import Programs
from ._rewrite import LayerReport
from ._sizes import OpenAxes
from ._source import Source
from ._traced import TracedModel


@dataclass(frozen=True)
class Recipe:
    """This is all that a model is optimised from, and so what is saved with it."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    open_axes: OpenAxes
    source: Source


def _server_for(model: torch.nn.Module, recipe: Recipe) -> Programs | TracedModel | str:
    """A text says why only the model itself can serve."""
    try:
        example = Call.of_model(model, recipe.arguments, recipe.keywords)
        try:
            return Programs(model, example, recipe.open_axes, recipe.source)
        except SeveralGraphsError:
            return TracedModel(model, example, recipe.source)
    except (NoGraphError, UnservedError) as reason:
        return str(reason)


class OptimizedModel(torch.nn.Module):
    """Gives what `original` would give now, with tuned kernels wherever they can give that.

    An attribute that it lacks is the original's.
    """

    def __init__(self, original: torch.nn.Module, recipe: Recipe) -> None:
        super().__init__()
        self.original = original
        self.training = False
        self._recipe = recipe
        self._server = _server_for(original, recipe)

    @property
    def layers(self) -> tuple[LayerReport, ...]:
        return () if isinstance(self._server, str) else self._server.layers

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if not is_being_recorded():
            try:
                return self._serve(arguments, keywords)
            except UnservedError as reason:
                warnings.warn(f"hone.torch: {reason}, so the original model runs", stacklevel=1)
        return self.original(*arguments, **keywords)

    def _serve(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(self._server, str):
            raise UnservedError(self._server)
        if mode := active_mode():
            raise UnservedError(f"{mode} is active")
        if self._modules["original"] is not self._server.state.model:
            raise UnservedError("the model was replaced")
        return self._server(arguments, keywords)

    def _passes_on(self, name: str) -> bool:
        modules = vars(self).get("_modules", {})
        is_own = (
            name.startswith("_")
            or name in vars(self)
            or name in modules
            or hasattr(type(self), name)
        )
        return not is_own and hasattr(modules.get("original"), name)

    def __getattr__(self, name: str) -> Any:
        if self._passes_on(name):
            return getattr(self._modules["original"], name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._passes_on(name):
            return setattr(self._modules["original"], name, value)
        super().__setattr__(name, value)

    def __prepare_scriptable__(self) -> torch.nn.Module:
        return self.original

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_server"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy has a model of its own, which is captured afresh for the same kernels."""
        vars(self).update(state)
        self._server = _server_for(self.original, self._recipe)
