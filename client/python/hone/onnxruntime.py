"""Puts Hone inside ONNX Runtime, as a plug-in provider. Importing this does not import that."""

import os
import threading
from pathlib import Path
from typing import Any

from . import _library
from ._results import BadInputError, Error
from ._runtime import Dims, StrPath, dim_texts

__all__ = ["PROVIDER", "enable", "library_path"]

PROVIDER = "HoneExecutionProvider"
_USUAL_DATABASE = Path("hone.db")
_registering = threading.Lock()


def library_path() -> str:
    """The file for ONNX Runtime's `register_execution_provider_library`."""
    if not hasattr(_library.lib, "CreateEpFactories"):
        raise Error("this Hone was built without ONNX Runtime's headers; see docs/installing.md")
    return str(_library.PATH)


def _devices() -> list[Any]:
    import onnxruntime

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise Error(f"Hone needs ONNX Runtime 1.23 or later, not {onnxruntime.__version__}")
    with _registering:
        if all(device.ep_name != PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def enable(
    session_options: Any,
    source: StrPath | None = None,
    *,
    time: float | str | None = None,
    dim: Dims | None = None,
    threads: int | None = None,
    isa: str | None = None,
    max_error: float | None = None,
    plain_sums: bool = False,
    race: bool = True,
    verbose: bool = False,
) -> None:
    """Has the sessions that are made with these options run what they can in Hone.

    `source` is a database or a snapshot, by default hone.db if there is one. With `time`, making a
    session first tunes what the database lacks. `threads` defaults to the options' own number, as
    it is now. docs/runtimes.md has the rest.
    """
    if source is None and (time or _USUAL_DATABASE.exists()):
        source = _USUAL_DATABASE
    # ONNX Runtime would answer a provider's error by making the session without it.
    if source is not None and not time and not os.path.exists(source):
        raise BadInputError(f"{os.fspath(source)} does not exist; with a time, it would be made")
    options = {
        "source": source and os.path.abspath(source),
        "time": time,
        "dim": " ".join(dim_texts(dim or {})),
        "threads": threads or session_options.intra_op_num_threads,
        "isa": isa,
        "max_error": max_error,
        "plain_sums": str(plain_sums),
        "race": str(race),
        "verbose": str(verbose),
    }
    given = {key: str(value) for key, value in options.items() if value}
    session_options.add_provider_for_devices(_devices(), given)
