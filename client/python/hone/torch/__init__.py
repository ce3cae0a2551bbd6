"""Runs the largest parts of a PyTorch model that Hone has kernels for, each as one plan."""

from ._backend import backend
from ._model import OptimizedModel
from ._optimize import optimize
from ._rewrite import LayerReport

__all__ = ["LayerReport", "OptimizedModel", "backend", "optimize"]
