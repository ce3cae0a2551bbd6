"""Runs a PyTorch model's Conv and Linear layers on tuned kernels."""

from ._optimize import OptimizedModel, optimize
from ._rewrite import LayerReport

__all__ = ["LayerReport", "OptimizedModel", "optimize"]
