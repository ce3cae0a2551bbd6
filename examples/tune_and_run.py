"""Tunes a fully connected layer into hone.db, and runs it on NumPy arrays."""

import hone
import numpy as np

WORKLOAD = "gemm m=64 n=256 k=512 b=nk epilogue=bias+relu"

client = hone.Client("hone.db")
(best,) = client.tune(WORKLOAD, trials=5)
print(f"{best.match} match: {best.family}, {best.time_us:.0f} us")

random = np.random.default_rng(0)
x, weights, bias = (random.random(s, np.float32) - 0.5 for s in [(64, 512), (256, 512), (256,)])
layer = client.snapshot().load(WORKLOAD).pack(weights, bias)
np.testing.assert_allclose(layer(x), np.maximum(x @ weights.T + bias, 0), atol=1e-4)
print("it agrees with NumPy")
