"""Hone against its peers on a CPU. bench/run starts it, and docs/performance.md has the method."""
