"""Tunes kernels and whole models, and runs them on NumPy arrays and torch tensors."""

from . import onnxruntime
from ._client import Client, CountedWorkload
from ._library import version as _version
from ._results import BadInputError, Best, Error, NoMatchError
from ._runtime import Kernel, Layer, Model, Snapshot, TensorSpec

__all__ = [
    "BadInputError",
    "Best",
    "Client",
    "CountedWorkload",
    "Error",
    "Kernel",
    "Layer",
    "Model",
    "NoMatchError",
    "Snapshot",
    "TensorSpec",
    "onnxruntime",
]
__version__ = _version()
