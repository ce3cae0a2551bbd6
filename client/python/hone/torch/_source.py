"""Where a model's parts get their kernels: a snapshot, or a database that is tuned first."""

import contextlib
import os
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from .._client import Client
from .._results import BadInputError, Error
from .._runtime import Choice, Dims, Model, Snapshot, StrPath
from . import _devices

Origin = Client | Snapshot | StrPath | None

_ANY_WORKLOAD = "gemm m=1 n=1 k=1"
_LEAST_TUNING_SECONDS = 1
_SHARE_OF_TUNING = 0.9  # The rest of the time is for loading the plans, and racing them.
# These are the units of the command's --time.
_UNITS = {"": 1, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class PartFile:
    path: Path
    dims: Sequence[Dims]  # These are tried in turn, from ranges to the example's own sizes.
    macs: int
    device: torch.device


def _usable_threads(wanted: int) -> int:
    """PyTorch may count hyperthreads, or cores beyond this process's quota."""
    for threads in range(wanted, 1, -1):
        with contextlib.suppress(BadInputError):
            Snapshot().lookup(_ANY_WORKLOAD, threads=threads)
            return threads
    return 1


def _seconds(duration: float | str) -> float:
    text = str(duration).strip()
    amount = text.rstrip(string.ascii_letters)
    with contextlib.suppress(ValueError, KeyError):
        seconds = float(amount) * _UNITS[text.removeprefix(amount)]
        if 0 <= seconds < float("inf"):
            return seconds
    raise BadInputError(f"time={duration!r} is not a duration, such as 90, '90s' or '2m'")


def _opened(origin: Origin) -> Client | Snapshot:
    if not isinstance(origin, str | os.PathLike):
        return Client() if origin is None else origin
    try:
        return Snapshot(origin)
    except Error:
        return Client(origin)


class Source:
    """The time counts from now, and is spent on the first graph that has parts."""

    def __init__(
        self,
        source: Origin = None,
        *,
        time: float | str | None = None,
        trials: int | None = None,
        threads: int | None = None,
        max_error: float | None = None,
        plain_sums: bool = False,
    ) -> None:
        threads = threads or _usable_threads(torch.get_num_threads())
        self._choice: Any = Choice(threads=threads, max_error=max_error, plain_sums=plain_sums)
        Snapshot().lookup(_ANY_WORKLOAD, **self._choice)  # This refuses bad options now.
        origin = _opened(source)
        self._client = origin if isinstance(origin, Client) else None
        self._snapshot = origin if isinstance(origin, Snapshot) else Snapshot()
        self._trials = trials
        self._start = monotonic()
        self._seconds = _seconds(time or 0)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the kernels that were found, and tunes nothing."""
        return vars(self) | {"_client": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._choice = self._choice | {"threads": _usable_threads(self._choice["threads"])}

    def _options_for(self, device: torch.device) -> Any:
        gpu = _devices.gpu_of(device)
        return self._choice | (
            {} if gpu is None else {"threads": None, "target": "cuda", "device": gpu}
        )

    def prepare(self, files: Sequence[PartFile]) -> None:
        """Tunes what the database lacks. The parts share the time as they do the products."""
        if self._client is None or not files:
            return
        # Only this machine's target will do, whatever else a server has.
        options = self._options_for(files[0].device)
        target = Snapshot().lookup(_ANY_WORKLOAD, **options).target
        options = {key: value for key, value in options.items() if key != "device"} | {
            "target": target
        }
        deadline = self._start + _SHARE_OF_TUNING * self._seconds
        for at, file in enumerate(files):
            seconds = (deadline - monotonic()) * file.macs / sum(each.macs for each in files[at:])
            if seconds >= _LEAST_TUNING_SECONDS:
                self._tune(self._client, file, options | {"time": f"{seconds:.1f}s"})
        if self._client._has_records():
            self._snapshot = self._client.snapshot(target=target)
        self._client = None

    def _tune(self, client: Client, file: PartFile, options: Any) -> None:
        for dims in file.dims:
            try:
                client.compile(file.path, dim=dims, trials=self._trials, **options)
                return
            except BadInputError as error:
                # A fault of the part is reported when it fails to load too.
                if file.path.name not in str(error):
                    raise

    def load(self, file: PartFile) -> Model:
        """The file may be deleted afterwards."""
        options = {"grow": True, "mapped": True, **self._options_for(file.device)}
        for dims in file.dims[:-1]:
            with contextlib.suppress(BadInputError):
                return self._snapshot.load_model(file.path, dim=dims, **options)
        return self._snapshot.load_model(file.path, dim=file.dims[-1], **options)
