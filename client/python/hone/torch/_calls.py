"""Tells the calls that an exported graph can serve from those that need the model itself."""

import enum
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.overrides import _get_current_function_mode_stack
from torch.utils import _pytree as pytree
from torch.utils._device import DeviceContext

from . import _devices
from ._result_tensor import ResultTensor

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter, ResultTensor)
_PLAIN_VALUES = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    enum.Enum,
    torch.dtype,
    torch.device,
)


class UnservedError(Exception):
    """Says why the model itself must serve a call. The model and its arguments are as they were."""


def is_being_recorded() -> bool:
    """Tracers and compilers cannot see into a kernel, so they must be shown the model."""
    return torch.compiler.is_compiling() or torch._C._get_tracing_state() is not None


def active_mode() -> str:
    """Names a mode of this thread that changes what PyTorch's operators do, if there is one."""
    if torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda"):
        return "autocast"
    if _devices.gpus_in_use() and torch.cuda.is_current_stream_capturing():
        return "the capture of a CUDA graph"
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
        return leaf.dim(), leaf.dtype, leaf.device, leaf.layout, leaf.is_neg()
    if isinstance(leaf, torch.Tensor):
        return object()  # A subclass may give any operator another meaning, so it matches nothing.
    # The text of a float tells -0.0 from 0.0, and matches for NaN.
    return type(leaf), repr(leaf) if isinstance(leaf, float) else leaf


@dataclass(frozen=True)
class Call:
    """A call's arguments by the names of their parameters, however they were passed."""

    signature: inspect.Signature
    leaves: list[Any]
    structure: pytree.TreeSpec
    tensors: list[torch.Tensor]  # These are among the leaves.
    positional: int  # So many were passed by their places.

    @staticmethod
    def of(
        signature: inspect.Signature, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> "Call":
        try:
            leaves, structure = pytree.tree_flatten(
                signature.bind(*arguments, **keywords).arguments
            )
        except TypeError as error:
            raise UnservedError(str(error)) from error
        return Call(
            signature, leaves, structure, list(filter(torch.is_tensor, leaves)), len(arguments)
        )

    @staticmethod
    def of_model(
        model: torch.nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> "Call":
        return Call.of(inspect.signature(model.forward), arguments, keywords)

    def form(self) -> object:
        """All that an exported graph takes for granted about its arguments, but for their sizes."""
        return self.structure, torch.get_default_dtype(), list(map(_form_of_leaf, self.leaves))

    def is_plain(self) -> bool:
        """Any other object may hold tensors, or change from call to call."""
        return all(isinstance(leaf, (torch.Tensor, *_PLAIN_VALUES)) for leaf in self.leaves)

    def names(self) -> list[str]:
        """Each tensor has the name of its keyword, or else of its parameter."""
        named = pytree.tree_unflatten(self.leaves, self.structure)
        paths = (
            path for path, leaf in pytree.tree_flatten_with_path(named)[0] if torch.is_tensor(leaf)
        )
        return [
            [key.key for key in path if isinstance(key, pytree.MappingKey)][-1] for path in paths
        ]

    def apply(self, function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Any:
        """Makes the call with these tensors in place of its own."""
        named = pytree.tree_unflatten(with_tensors(self.leaves, tensors), self.structure)
        bound = inspect.BoundArguments(self.signature, named)
        later = zip(
            list(self.signature.parameters)[self.positional :],
            bound.args[self.positional :],
            strict=False,
        )
        return function(*bound.args[: self.positional], **dict(later), **bound.kwargs)


def with_tensors(leaves: Sequence[Any], tensors: Sequence[torch.Tensor]) -> list[Any]:
    rest = iter(tensors)
    return [next(rest) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]


def share_memory(tensors: Sequence[torch.Tensor]) -> bool:
    return len({tensor.untyped_storage()._cdata for tensor in tensors}) < len(tensors)
