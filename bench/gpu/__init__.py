"""Checks and times Hone on one CUDA GPU. bench/gpu-report starts it, and docs/cuda.md has its steps."""
