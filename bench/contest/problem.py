"""A workload with its data, as hone.cc writes it to a folder."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TYPES = {"f32": "f4", "f16": "f2", "bf16": "u2", "s32": "i4", "s8": "i1", "u8": "u1", "b1": "u1"}


def aligned(values: Array) -> Array:
    """A dense copy that starts on a cache line."""
    room = np.empty(values.nbytes + 64, np.uint8)
    skip = -room.ctypes.data % 64
    copy: Array = room[skip : skip + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def read_values(file: Path, kind: str) -> Array:
    """Floats of 16 bits are widened, since the peers that are called from Python take f32."""
    values = np.fromfile(file, TYPES[kind])
    if kind == "bf16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32) if kind == "f16" else values


def output_type(folder: Path) -> str:
    """This is the type that Hone writes. The peers write f32 for all floats."""
    return str(json.loads((folder / "problem.json").read_text())["tensors"]["output"]["type"])


@dataclass(frozen=True)
class Problem:
    """A convolution is seen with its channels first, and a GEMM as [batch,] m x k by k x n."""

    x: Array
    w: Array
    bias: Array | None
    activation: str
    constant: bool
    is_conv: bool
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[tuple[int, int], ...] = ()
    groups: int = 1
    channels_last: bool = False
    transposed: bool = False
    output_pads: tuple[int, ...] = ()

    @staticmethod
    def read(folder: Path) -> "Problem":
        told = json.loads((folder / "problem.json").read_text())
        arrays = {
            role: read_values(folder / role, tensor["type"]).reshape(tensor["shape"])
            for role, tensor in told["tensors"].items()
            if role != "output"
        }
        x, w = arrays["input"], arrays["weights"]
        if "gemm" in told:
            x = x.swapaxes(-1, -2) if told["gemm"]["a_transposed"] else x
            w = w.swapaxes(-1, -2) if told["gemm"]["b_transposed"] else w
        elif told["conv"]["channels_last"]:
            x = np.moveaxis(x, -1, 1)
        bias, conv = arrays.get("bias"), told.get("conv", {})
        return Problem(x, w, bias, told["activation"], told["constant"], "conv" in told, **conv)

    @property
    def is_float(self) -> bool:
        return bool(self.x.dtype == np.float32)

    @property
    def out_size(self) -> list[int]:
        axes = (self.x.shape[2:], self.w.shape[2:], self.strides, self.dilations, self.pads)
        if self.transposed:
            return [
                (n - 1) * s + (f - 1) * d + 1 - sum(p) + more
                for n, f, s, d, p, more in zip(*axes, self.output_pads, strict=True)
            ]
        return [
            (n + sum(p) - (f - 1) * d - 1) // s + 1 for n, f, s, d, p in zip(*axes, strict=True)
        ]

    @property
    def is_pointwise(self) -> bool:
        sides = {*self.w.shape[2:], *self.strides, self.groups}
        return self.is_conv and not self.transposed and sides == {1} and not np.any(self.pads)

    def as_gemm(self) -> "Problem":
        """Of a pointwise convolution. Its output is the convolution's with the channels last."""
        x = np.moveaxis(self.x, 1, -1).reshape(-1, self.x.shape[1])
        w = self.w.reshape(len(self.w), -1).T
        return Problem(x, w, self.bias, self.activation, self.constant, is_conv=False)

    def from_gemm(self, y: Array) -> Array:
        return np.moveaxis(y.reshape(len(self.x), *self.out_size, -1), -1, 1)

    def finish(self, y: Array) -> Array:
        """The epilogue, for a peer that has none. It is not timed."""
        if self.bias is not None:
            y = y + self.bias.reshape(-1, *[1] * len(self.strides))
        return (
            y if self.activation == "none" else y.clip(0, 6 if self.activation == "relu6" else None)
        )

    def smallest(self) -> "Problem":
        """The same calls with next to no arithmetic, which shows what calling costs."""
        kept = self.x.ndim - 2 if not self.is_conv else 0

        def corner(values: Array, whole: int = 0) -> Array:
            return values[(slice(None),) * whole + (slice(1),) * (values.ndim - whole)].copy()

        return replace(
            self,
            x=corner(self.x, kept),
            w=corner(self.w, kept),
            bias=None if self.bias is None else corner(self.bias),
            pads=tuple((0, 0) for _ in self.pads),
            output_pads=tuple(0 for _ in self.pads),
            groups=1,
        )
