"""The type of a result that was computed with gradients enabled.

Such a result must require a gradient, as the model's does, or `backward` would pass the model by.
But most callers only infer, and PyTorch refuses to give a tensor that requires a gradient to NumPy.
This type allows both, and passes that on to what is computed from it.
"""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch.overrides import get_default_nowrap_functions
from torch.utils import _pytree as pytree

_without_subclasses: Any = torch._C.DisableTorchFunctionSubclass
_LEAVING_AUTOGRAD = (
    torch.Tensor.numpy,
    torch.Tensor.__array__,
    torch.Tensor.__dlpack__,
    torch.Tensor.__float__,
    torch.Tensor.__format__,
    torch.Tensor.__deepcopy__,
    torch.Tensor.__reduce_ex__,
)


class ResultTensor(torch.Tensor):
    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Collection[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not all(issubclass(cls, each) for each in types):
            # Another subclass takes part, and it decides what the operator means.
            args, kwargs = pytree.tree_map_only(cls, _as_plain, (args, kwargs))
            return func(*args, **kwargs)
        with _without_subclasses():
            if func in _LEAVING_AUTOGRAD:
                return func(args[0].detach(), *args[1:], **kwargs)
            result = func(*args, **kwargs)
            return result if func in get_default_nowrap_functions() else as_result(result)


def _as_plain(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_subclass(torch.Tensor)


def as_result(value: Any) -> Any:
    """Tensors that have no history stay plain."""
    if type(value) is torch.Tensor and value.grad_fn is not None:
        return value.as_subclass(ResultTensor)
    if type(value) in (list, tuple) or type(value).__module__ == "torch.return_types":
        return type(value)([as_result(each) for each in value])
    return value
