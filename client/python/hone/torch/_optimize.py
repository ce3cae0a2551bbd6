"""From a model and an example to its optimised form."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from .._results import BadInputError
from ._calls import Call, UnservedError
from ._capture import copy_of
from ._model import OptimizedModel, Recipe
from ._sizes import OpenAxes
from ._source import Origin, Source

Ranges = Mapping[int, tuple[int, int]]
_USUAL_SECONDS = 120


def _as_call(model: torch.nn.Module, example: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A mapping is the keywords, unless the model does not take those."""
    if isinstance(example, Mapping):
        try:
            inspect.signature(model.forward).bind(**example)
            return (), dict(example)
        except TypeError:
            return (example,), {}
    return example if isinstance(example, tuple) else (example,), {}


def _open_axes(call: Call, dynamic: Ranges | Mapping[str, Ranges]) -> OpenAxes:
    names = call.names()
    found: list[dict[int, Any]] = [{} for _ in names]
    for key, value in dynamic.items():
        ranges: Any = value if isinstance(key, str) else {key: value}
        for axis, ends in ranges.items():
            owners = [
                at
                for at, name in enumerate(names)
                if (name == key or not isinstance(key, str))
                and -call.tensors[at].dim() <= axis < call.tensors[at].dim()
            ]
            if not owners:
                raise BadInputError(
                    f"dynamic names {key!r}, but no such tensor of the example has an axis {axis}"
                )
            for at in owners:
                if len(ends) != 2 or not 1 <= ends[0] <= call.tensors[at].shape[axis] <= ends[1]:
                    raise BadInputError(
                        f"dynamic gives axis {axis} of {names[at]} as {ends}, "
                        "which is no range round the example's size"
                    )
                found[at][axis % call.tensors[at].dim()] = tuple(ends)
    return found


def optimize(
    model: torch.nn.Module,
    example: torch.Tensor | tuple[Any, ...] | Mapping[str, Any],
    *,
    keywords: Mapping[str, Any] | None = None,
    dynamic: Ranges | Mapping[str, Ranges] | None = None,
    source: Origin = None,
    time: float | str | None = _USUAL_SECONDS,
    trials: int | None = None,
    threads: int | None = None,
    max_error: float | None = None,
    plain_sums: bool = False,
) -> OptimizedModel:
    """Gives a model for inference on inputs like `example`, and leaves `model` as it is.

    A client first tunes what it has no plan for, within `time` and `trials`. The default one uses
    hone.db. A snapshot is used as it is. `dynamic` gives axes the ranges to tune for, as in
    {1: (1, 256)} or {"input_ids": {1: (1, 256)}}. `threads` defaults to PyTorch's. `plain_sums`
    rules out fast algorithms, such as Winograd's and Strassen's.
    """
    if any(module.training for module in model.modules()):
        raise BadInputError("the model is in training mode; call its eval() first")
    kernels = Source(
        source,
        time=_USUAL_SECONDS if time is None else time,
        trials=trials,
        threads=threads,
        max_error=max_error,
        plain_sums=plain_sums,
    )
    arguments, named = copy_of(_as_call(model, example))
    named |= copy_of(dict(keywords or {}))
    try:
        call = Call.of_model(model, arguments, named)
    except UnservedError as error:
        raise BadInputError(f"the model does not take the example: {error}") from error
    return OptimizedModel(model, Recipe(arguments, named, _open_axes(call, dynamic or {}), kernels))
