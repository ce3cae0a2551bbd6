"""Runs a packed layer on a graph's tensors.

Each kernel leaves the processor's caches cold, so the Python between two of them is slow. A layer
therefore describes its tensors to libhone once, and a call only fills in their addresses.
"""

import copy
import ctypes
import math
from collections.abc import Sequence

import torch

from .. import _library
from .._results import Error
from .._runtime import Layer

# A second pool would compete with PyTorch's threads, which spin after each of its operators.
_THREADS = _library.lib.hone_openmp_threads()
_DESCRIPTION_BYTES = ctypes.sizeof(_library.Tensor)


class _Operand:
    """The shape, type and strides with which a kernel takes a tensor."""

    def __init__(self, example: torch.Tensor, is_channels_last: bool) -> None:
        self.shape = example.shape
        self.dtype = example.dtype
        axis = 1 if is_channels_last else -1
        dense = torch.empty(example.movedim(axis, -1).shape, device="meta")
        self.strides = dense.movedim(-1, axis).stride()
        self._axis = axis

    def empty(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")

    def conform(self, tensor: torch.Tensor) -> torch.Tensor:
        """This copies the tensor only if its memory is in another order."""
        if tensor.shape != self.shape or tensor.dtype != self.dtype or not tensor.is_cpu:
            raise Error("a layer's input has another shape, type or device than on the example")
        if tensor.stride() == self.strides and not tensor.is_neg():
            return tensor
        return tensor.resolve_neg().movedim(self._axis, -1).contiguous()


def _descriptions(layer: Layer) -> list[_library.Tensor]:
    """The inputs and then the output, dense and without addresses. The kernel owns their shapes."""
    kernel = layer.kernel
    uses = [(_library.INPUT, index) for index in range(len(kernel.inputs))] + [(_library.OUTPUT, 0)]
    specs = [_library.lib.hone_kernel_tensor(kernel._handle, *use).contents for use in uses]
    return [_library.Tensor(None, each.device, each.ndim, each.dtype, each.shape) for each in specs]


class TunedLayer:
    """A convolution's output is channels-last, so that the next one need not copy it."""

    def __init__(
        self,
        layer: Layer,
        is_convolution: bool,
        inputs: Sequence[torch.Tensor],
        output: torch.Tensor,
    ) -> None:
        self.__name__ = "tuned_layer"  # A graph calls it as it would a function.
        self._layer = layer
        self._inputs = [_Operand(each, is_convolution) for each in inputs]
        self._output = _Operand(output, is_convolution)
        # From here on libhone sees only addresses, so it cannot check the tensors itself.
        specs = (*layer.kernel.inputs, *layer.kernel.outputs)
        for tensor, spec in zip((*inputs, output), specs, strict=True):
            if (tensor.numel(), tensor.dtype) != (
                math.prod(spec.shape),
                getattr(torch, spec.dtype),
            ):
                raise Error(f"the kernel's {spec.role} is not the layer's")
        descriptions = _descriptions(layer)
        self._descriptions = (_library.Tensor * len(descriptions))(*descriptions)

    def repacked(self, constants: Sequence[torch.Tensor]) -> "TunedLayer":
        """A new layer, since other threads may be running this one."""
        other = copy.copy(self)
        other._layer = self._layer.kernel.pack(*constants)
        return other

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        tensors = [*map(_Operand.conform, self._inputs, inputs), self._output.empty()]
        descriptions = type(self._descriptions).from_buffer_copy(self._descriptions)
        for index, tensor in enumerate(tensors):
            descriptions[index].data = tensor.data_ptr()
        count = len(self._inputs)
        output = ctypes.byref(descriptions, count * _DESCRIPTION_BYTES)
        handle = self._layer._handle
        _library.check(_library.lib.hone_run_on(handle, descriptions, count, output, 1, _THREADS))
        return tensors[-1]
