"""Runs a PyTorch model on tuned kernels: the largest parts that Hone has them for, each as a plan."""

from ._backend import backend
from ._model import OptimizedModel
from ._optimize import optimize
from ._rewrite import LayerReport

__all__ = ["LayerReport", "OptimizedModel", "backend", "optimize"]
