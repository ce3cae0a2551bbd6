"""Notices writes to tensors, without reading their values.

A tensor's version counter is not enough. It misses writes through `.data`, a batch norm's updates
of its statistics, and all writes to inference tensors. So the memory is marked as copy-on-write,
and PyTorch takes that mark away before anything can write to it. No second owner is kept, so
nothing is ever copied and the memory stays where it is.

Memory that is shared with NumPy, a file or another process can change without PyTorch's knowledge.
For that, the version counter and a sample of the bytes are compared.
"""

import contextlib
import ctypes
import operator
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import torch

_SAMPLE_BYTES = 512  # This many are read from each end of a tensor.

_internals: Any = torch._C
_is_marked = _internals._is_cow_tensor
_address_of = _internals._data_address
_version_of = operator.attrgetter("_version")

_watches: "weakref.WeakSet[WriteWatch]" = weakref.WeakSet()
_marking = threading.Lock()


def _mark(tensor: torch.Tensor) -> None:
    # PyTorch refuses to mark memory that it did not allocate.
    with contextlib.suppress(RuntimeError):
        if tensor.is_cuda or (tensor.is_cpu and not tensor.untyped_storage().is_shared()):
            torch._lazy_clone(tensor.detach())


def _is_private(tensor: torch.Tensor) -> bool:
    """PyTorch forbids resizing memory once NumPy has a view of it."""
    return bool(_is_marked(tensor) and tensor.untyped_storage().resizable())


def _samples(tensor: torch.Tensor) -> list[Any]:
    if not tensor.is_cpu or tensor.numel() == 0:
        return []
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start = _address_of(tensor) + int(tensor.storage_offset()) * tensor.element_size()
    span = (last + 1) * tensor.element_size()
    size = min(span, _SAMPLE_BYTES)
    return [(ctypes.c_char * size).from_address(each) for each in {start, start + span - size}]


class WriteWatch:
    """Watches the values of `read`, and only the place, shape and type of `others`.

    Some operators take a tensor's mark although they only read it. The values of such `exposed`
    tensors are watched as shared memory is.
    """

    def __init__(
        self,
        read: Sequence[torch.Tensor],
        exposed: Sequence[torch.Tensor],
        others: Sequence[torch.Tensor],
    ) -> None:
        self._tensors = [*read, *exposed, *others]
        self._aliases = [tensor.detach() for tensor in self._tensors]
        self._has_seen_write = False
        with _marking:
            # Marking again would hide an earlier write from the others, so they look first.
            for watch in list(_watches):
                watch.has_seen_write()
            for tensor in read:
                _mark(tensor)
            self._marked = list(filter(_is_marked, read))
            self._shared = [*exposed, *(tensor for tensor in read if not _is_private(tensor))]
            self._counted = [tensor for tensor in self._shared if not tensor.is_inference()]
            self._versions = list(map(_version_of, self._counted))
            self._addresses = list(map(_address_of, self._shared))
            self._samples = [sample for tensor in self._shared for sample in _samples(tensor)]
            self._bytes = b"".join(self._samples)
            _watches.add(self)

    def unmarked(self) -> list[torch.Tensor]:
        """The tensors that have lost their marks."""
        return [tensor for tensor in self._marked if not _is_marked(tensor)]

    def has_seen_write(self) -> bool:
        """This may also be true after a mere chance to write, such as a call of `numpy()`."""
        if not (
            self._has_seen_write
            or (
                all(map(_is_marked, self._marked))
                and all(map(torch.Tensor.is_set_to, self._tensors, self._aliases))
                and list(map(_version_of, self._counted)) == self._versions
                # The samples are safe to read only if the memory is still where it was.
                and list(map(_address_of, self._shared)) == self._addresses
                and b"".join(self._samples) == self._bytes
            )
        ):
            self._has_seen_write = True
        return self._has_seen_write
