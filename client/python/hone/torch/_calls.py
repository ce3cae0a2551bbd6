"""Tells the calls that an exported graph can serve from those that need the model itself."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.overrides import _get_current_function_mode_stack
from torch.utils import _pytree as pytree
from torch.utils._device import DeviceContext

from ._result_tensor import ResultTensor

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter, ResultTensor)


def is_being_recorded() -> bool:
    """Tracers and compilers cannot see into a kernel, so they must be shown the model."""
    return torch.compiler.is_compiling() or torch._C._get_tracing_state() is not None


def active_mode() -> str:
    """Names a mode of this thread that changes what PyTorch's operators do, if there is one."""
    if torch.is_autocast_enabled("cpu"):
        return "autocast"
    if torch._C._are_functorch_transforms_active():
        return "a torch.func transform"
    if forward_ad._current_level >= 0:
        return "forward-mode differentiation"
    if torch._C._len_torch_dispatch_stack():
        return "a dispatch mode"
    modes: Any = _get_current_function_mode_stack
    if not all(isinstance(mode, DeviceContext) and mode.device.type == "cpu" for mode in modes()):
        return "a function mode"
    return ""


def _form_of_leaf(leaf: Any) -> object:
    if type(leaf) in PLAIN_TENSORS and not leaf.is_nested:
        return leaf.shape, leaf.dtype, leaf.device, leaf.layout, leaf.is_neg()
    if isinstance(leaf, torch.Tensor):
        return object()  # A subclass may give any operator another meaning, so it matches nothing.
    # The text of a float tells -0.0 from 0.0, and matches for NaN.
    return type(leaf), repr(leaf) if isinstance(leaf, float) else leaf


def form_of(leaves: Sequence[Any], structure: pytree.TreeSpec) -> object:
    """All that an exported graph takes for granted about its arguments."""
    return structure, torch.get_default_dtype(), list(map(_form_of_leaf, leaves))


def share_memory(tensors: Sequence[torch.Tensor]) -> bool:
    return len({tensor.untyped_storage()._cdata for tensor in tensors}) < len(tensors)
