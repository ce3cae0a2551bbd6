"""Whole models beside ONNX Runtime and OpenVINO. bench/models runs it."""
