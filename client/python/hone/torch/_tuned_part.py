"""Runs a part's plan on a graph's tensors.

A plan leaves the processor's caches cold, so the Python after it is slow. So a part describes
its tensors to libhone once for each set of shapes, and a call only fills in their addresses.
"""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import torch

from .. import _library
from .._runtime import Model
from . import _devices
from ._calls import UnservedError

# A second pool would compete with PyTorch's threads, which spin after each of its operators.
_THREADS = _library.lib.hone_openmp_threads()
_DESCRIPTION_BYTES = ctypes.sizeof(_library.Tensor)
_REMEMBERED_SHAPES = 256


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """This copies the tensor only if its memory is in another order, or is not aligned."""
    tensor = tensor.resolve_neg().contiguous()
    return tensor if tensor.data_ptr() % tensor.element_size() == 0 else tensor.clone()


def _check(status: int) -> None:
    if status != 0:
        raise UnservedError(_library.lib.hone_last_error().decode(errors="replace"))


def _descriptions(model: Model, use: int, shapes: Sequence[Sequence[int]]) -> list[_library.Tensor]:
    """These are dense and have no addresses. Each keeps its shape alive."""
    specs = (
        _library.lib.hone_model_tensor(model._handle, use, at).contents for at in range(len(shapes))
    )
    return [
        _library.Tensor(
            None, spec.device, len(shape), spec.dtype, (ctypes.c_int64 * len(shape))(*shape)
        )
        for spec, shape in zip(specs, shapes, strict=True)
    ]


def _describe(model: Model, shapes: tuple[torch.Size, ...]) -> tuple[Any, list[list[int]]]:
    """Gives an array of the inputs and then the outputs, and the outputs' shapes."""
    inputs = _descriptions(model, _library.INPUT, shapes)
    given = (_library.Tensor * len(inputs))(*inputs)
    results = []
    for index in range(len(model.outputs)):
        shape = _library.Shape()
        _check(
            _library.lib.hone_model_output_shape(model._handle, given, len(inputs), index, shape)
        )
        results.append(shape.sizes[: shape.ndim])
    both = inputs + _descriptions(model, _library.OUTPUT, results)
    return (_library.Tensor * len(both))(*both), results


class TunedPart:
    """A call gives a list of dense tensors. The inputs have the types that it was made for."""

    def __init__(self, model: Model, device: torch.device) -> None:
        self.__name__ = "tuned_part"  # A graph calls it as it would a function.
        self.model = model
        self.device = device
        self._is_on_gpu = _devices.gpu_of(device) is not None
        self._dtypes = [getattr(torch, spec.dtype) for spec in model.outputs]
        self._describe = functools.lru_cache(_REMEMBERED_SHAPES)(
            functools.partial(_describe, model)
        )

    def __call__(self, *given: torch.Tensor) -> list[torch.Tensor]:
        inputs = list(map(_dense, given))
        blank, shapes = self._describe(tuple(tensor.shape for tensor in inputs))
        outputs = [
            torch.empty(shape, dtype=dtype, device=self.device)
            for shape, dtype in zip(shapes, self._dtypes, strict=True)
        ]
        tensors = type(blank).from_buffer_copy(blank)
        for index, tensor in enumerate(inputs + outputs):
            tensors[index].data = tensor.data_ptr()
        results = ctypes.byref(tensors, len(inputs) * _DESCRIPTION_BYTES)
        call = (self.model._handle, tensors, len(inputs), results, len(outputs))
        if self._is_on_gpu:
            _check(_library.lib.hone_model_run_in(*call, _devices.stream_of(self.device)))
        else:
            _check(_library.lib.hone_model_run(*call, _THREADS))
        return outputs
