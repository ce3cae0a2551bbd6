"""Arrays of any library as DLPack tensors, without copies."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _library
from ._results import BadInputError

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_BOOL = 6
_CUDA = 2
_LEGACY_STREAM = 1

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True, kw_only=True)
class TensorSpec:
    """What a kernel asks of a tensor, which must be dense and row-major."""

    role: str
    dtype: str
    shape: tuple[int, ...]


def spec_of(raw: _library.TensorSpec) -> TensorSpec:
    return TensorSpec(
        role=raw.role.decode(errors="replace"),
        dtype="bool" if raw.dtype.code == _BOOL else f"{_KINDS[raw.dtype.code]}{raw.dtype.bits}",
        shape=tuple(raw.shape[: raw.ndim]),
    )


def _is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


class _ReadOnly:
    """NumPy exports only writable arrays, though a kernel never writes to its inputs."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._array = array
        interface = array.__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], False)}


def _capsule(value: Any, spec: TensorSpec, written: bool, stream: int | None) -> object:
    if _is_torch(value):
        if value.is_neg():
            raise ValueError("it is a lazily negated view")
        value = value.detach()
        if value.is_cpu:
            return sys.modules["torch"].to_dlpack(value)
    elif isinstance(value, np.generic):
        value = np.asarray(value) if not written else None
    elif isinstance(value, int | float) and not spec.shape and not written:
        number, value = value, np.asarray(value).astype(spec.dtype)
        if value.dtype.kind != "f" and value != number:
            raise ValueError(f"{spec.dtype} does not hold {number}")
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        if written:
            raise ValueError("it is read-only")
        value = np.asarray(_ReadOnly(value))
    if not hasattr(value, "__dlpack__"):
        raise ValueError(f"a {type(value).__name__} is not an array")
    if value.__dlpack_device__()[0] == _CUDA:
        return value.__dlpack__(stream=stream or _LEGACY_STREAM)
    return value.__dlpack__()


class Views:
    """An array of DLTensor, valid while this object lives."""

    def __init__(
        self,
        values: Sequence[object],
        specs: Sequence[TensorSpec],
        stream: int | None,
        *,
        written: bool = False,
    ) -> None:
        if len(values) != len(specs):
            roles = ", ".join(spec.role for spec in specs)
            raise BadInputError(f"the kernel takes [{roles}] here, but {len(values)} were given")
        self.count = len(values)
        self.tensors = (_library.Tensor * self.count)()
        self._capsules = []
        for index, (value, spec) in enumerate(zip(values, specs, strict=True)):
            try:
                capsule = _capsule(value, spec, written, stream)
            except (BufferError, RuntimeError, TypeError, ValueError) as error:
                raise BadInputError(f"{spec.role} cannot be used: {error}") from error
            self._capsules.append(capsule)
            self.tensors[index] = _library.Tensor.from_address(_pointer_in(capsule, b"dltensor"))


def stream_of(value: Any) -> int | None:
    """The stream that torch would use for this tensor."""
    if _is_torch(value) and value.is_cuda:
        return int(sys.modules["torch"].cuda.current_stream(value.device).cuda_stream)
    return None


def empty_like(value: Any, spec: TensorSpec) -> Any:
    """A new tensor, of the library that `value` is of."""
    if _is_torch(value):
        return value.new_empty(spec.shape, dtype=getattr(sys.modules["torch"], spec.dtype))
    if spec.dtype == "bfloat16":
        raise BadInputError(f"{spec.role} is bfloat16, which NumPy lacks; use torch tensors")
    return np.empty(spec.shape, spec.dtype)
