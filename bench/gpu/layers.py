"""Deploys one layer in each way: as an export, and through libhone. The driver gives the memory."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .step import FailedError, Step, needed, require_close

_ROWS, _COLUMNS, _DEPTH = 256, 192, 136
_WORKLOAD = f"gemm m={_ROWS} n={_COLUMNS} k={_DEPTH} dtype=f16 epilogue=relu"
_BOUND = 2e-3
_DLPACK_CUDA, _DLPACK_FLOAT = 2, 2


def _call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := getattr(library, name)(*arguments):
        raise FailedError(f"{name} gave {status}")


class _Layer:
    """It has the workload's tensors on the GPU."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        _call(self._driver, "cuInit", 0)
        _call(self._driver, "cuDevicePrimaryCtxRetain", byref(context), 0)
        _call(self._driver, "cuCtxSetCurrent", context)
        random = np.random.default_rng(1)
        x = random.standard_normal((_ROWS, _DEPTH)).astype(np.float16)
        w = random.standard_normal((_DEPTH, _COLUMNS)).astype(np.float16)
        self._exact = np.maximum(x.astype(np.float64) @ w.astype(np.float64), 0)
        self._y = np.full(self._exact.shape, np.nan, np.float16)
        self.input, self.weights, self.output = map(self._on_gpu, (x, w, self._y))

    def allocate(self, size: int) -> c_void_p:
        memory = c_void_p()
        _call(self._driver, "cuMemAlloc_v2", byref(memory), c_size_t(size))
        return memory

    def _on_gpu(self, array: NDArray[Any]) -> c_void_p:
        memory = self.allocate(array.nbytes)
        _call(
            self._driver,
            "cuMemcpyHtoD_v2",
            memory,
            c_void_p(array.ctypes.data),
            c_size_t(array.nbytes),
        )
        return memory

    def check(self, what: str) -> None:
        size = c_size_t(self._y.nbytes)
        _call(self._driver, "cuMemcpyDtoH_v2", c_void_p(self._y.ctypes.data), self.output, size)
        require_close(what, self._y, self._exact, _BOUND)


def export(step: Step) -> None:
    folder = step.out / "export"
    step.hone("export", _WORKLOAD, "--name=layer", f"--out={folder}")
    library = ctypes.CDLL(str(folder / "liblayer.so"))
    layer = _Layer()
    kernel = c_void_p()
    packed = layer.allocate(library.layer_packed_bytes())
    workspace = layer.allocate(library.layer_workspace_bytes())
    _call(library, "layer_create", byref(kernel))
    _call(library, "layer_pack", kernel, byref(layer.weights), packed, None)
    _call(library, "layer_run", kernel, byref(layer.input), packed, layer.output, workspace, None)
    layer.check("The export")
    _call(library, "layer_destroy", kernel)


def libhone(_: Step) -> None:
    """Python's own functions would want the tensors from a library such as PyTorch."""
    api = needed("hone._library")
    kernel = needed("hone").Snapshot().load(_WORKLOAD, target="cuda")
    layer = _Layer()

    def tensor(memory: c_void_p, *shape: int) -> Any:
        sizes = (ctypes.c_int64 * 2)(*shape)
        return byref(api.Tensor(memory, (_DLPACK_CUDA, 0), 2, (_DLPACK_FLOAT, 16, 1), sizes))

    packed = c_void_p()
    api.check(
        api.lib.hone_pack(
            kernel._handle, tensor(layer.weights, _DEPTH, _COLUMNS), 1, None, byref(packed)
        )
    )
    x, y = tensor(layer.input, _ROWS, _DEPTH), tensor(layer.output, _ROWS, _COLUMNS)
    api.check(api.lib.hone_run(packed, x, 1, y, 1, None))
    layer.check(f"libhone's {kernel.best.family} kernel")
    api.lib.hone_layer_free(packed)
