"""The steps of gpu-report, which checks and times Hone on a CUDA GPU."""
