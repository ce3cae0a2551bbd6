"""What differs between a model on the CPU and one on a CUDA GPU."""

import weakref

import torch
from torch.fx import Graph

CPU = torch.device("cpu")
_DEVICES: weakref.WeakKeyDictionary[Graph, torch.device] = weakref.WeakKeyDictionary()


def device_of(graph: Graph) -> torch.device:
    """A graph's parts all run on the first GPU that one of its arguments is on, if there is one."""
    if graph not in _DEVICES:
        values = (node.meta.get("val") for node in graph.find_nodes(op="placeholder"))
        devices = (value.device for value in values if isinstance(value, torch.Tensor))
        _DEVICES[graph] = next((device for device in devices if device.type == "cuda"), CPU)
    return _DEVICES[graph]


def gpu_of(device: torch.device) -> int | None:
    """Gives the number by which libhone knows it, which for the CPU is none."""
    return device.index if device.type == "cuda" else None


def stream_of(device: torch.device) -> int:
    return int(torch.cuda.current_stream(device).cuda_stream)


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def gpus_in_use() -> list[int]:
    """PyTorch's CUDA is not started for this."""
    return [torch.cuda.current_device()] if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]


def generator_states() -> list[list[int]]:
    states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, gpus_in_use())]
    return [state.tolist() for state in states]
