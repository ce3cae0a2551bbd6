"""Runs a PyTorch model's Conv and Linear layers on tuned kernels."""

from ._model import OptimizedModel
from ._optimize import optimize
from ._rewrite import LayerReport

__all__ = ["LayerReport", "OptimizedModel", "optimize"]
