"""Tuning and queries, through the `hone` program."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from ._programs import run_hone
from ._results import BadInputError, Best, Error, NoMatchError
from ._runtime import Choice, Dims, Snapshot, StrPath, dim_texts

Inputs = StrPath | Sequence[StrPath]


class ModelOptions(TypedDict, total=False):
    dim: Dims
    input_shape: Mapping[str, Sequence[int]]
    layout: str
    dtype: str
    size: str | Sequence[str]


class TuneOptions(Choice, ModelOptions, total=False):
    name: str
    time: float | str | None
    trials: int | None
    strategy: str
    seed: int
    priority: int
    no_early_stop: bool
    stale: bool
    unverified: bool


class SnapshotOptions(ModelOptions, total=False):
    target: str | Sequence[str] | None
    isa: str | None
    threads: int | None
    prebuild: bool


class WholeModelOptions(TypedDict, total=False):
    dim: Dims
    input_shape: Mapping[str, Sequence[int]]
    target: str | None
    isa: str | None
    threads: int | None
    max_error: float | None
    plain_sums: bool
    inputs: StrPath | None


class CompileOptions(WholeModelOptions, total=False):
    time: float | str | None
    trials: int | None
    retune: bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class CountedWorkload:
    workload: str
    count: int
    macs: int


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is None or isinstance(value, bool):
            flags += [flag] if value else []
        elif key == "dim" and isinstance(value, Mapping):
            flags += [word for text in dim_texts(value) for word in (flag, text)]
        elif isinstance(value, Mapping):
            for name, size in value.items():
                text = "x".join(map(str, size)) if isinstance(size, Sequence) else size
                flags += [flag, f"{name}={text}"]
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                flags += [flag, os.fspath(each) if isinstance(each, os.PathLike) else str(each)]
    return flags


def _known(kind: type, fields: Mapping[str, Any]) -> dict[str, Any]:
    names = {field.name for field in dataclasses.fields(kind)}
    return {name: value for name, value in fields.items() if name in names}


class Client:
    """A database file, or a server. Options are the command line's, with _ for -.

    An input is a workload's text, or the path of a list of workloads, an ONNX model or a T1 file.
    """

    def __init__(
        self,
        db: StrPath | None = None,
        *,
        server: str | None = None,
        insecure: bool = False,
        verbose: bool = False,
    ) -> None:
        if db is not None and server is not None:
            raise BadInputError("db and server cannot go together")
        self._source = _flags({"db": db, "insecure": insecure})
        self._db = db
        self._server = server
        self._verbose = verbose

    def tune(self, inputs: Inputs = (), **options: Unpack[TuneOptions]) -> list[Best]:
        """Searches until the budget ends. An interrupt keeps what has been found."""
        results = self._call(["tune"], inputs, options)["results"]
        return [Best(**_known(Best, result)) for result in results]

    def compile(
        self,
        model: StrPath,
        *,
        name: str | None = None,
        out: StrPath | None = None,
        **options: Unpack[CompileOptions],
    ) -> dict[str, Any]:
        """Tunes a whole ONNX model, and with `out` writes it as a C library. Gives its manifest."""
        return dict(self._call(["compile"], model, {**options, "name": name, "out": out}))

    def profile(self, model: StrPath, **options: Unpack[WholeModelOptions]) -> dict[str, Any]:
        """Gives a whole model's time by step, as `hone profile --json` does."""
        return dict(self._call(["profile"], model, options))

    def best(self, workload: str, *, exact: bool = False, **options: Unpack[Choice]) -> Best:
        found = self._call(["best"], workload, options)
        if "results" in found:
            raise BadInputError(f"'{workload}' is not one workload; a kernel's name needs a size")
        best = Best(**_known(Best, found))
        if exact and best.match != "exact":
            raise NoMatchError(f"no exact match for '{best.workload}' on {best.target}")
        return best

    def bests(self, **options: Unpack[Choice]) -> list[Best]:
        """Lists the best of everything that has been tuned. The options filter the list."""
        return [Best(**_known(Best, each)) for each in self._call(["best"], (), options)["results"]]

    def workloads(self, inputs: Inputs, **options: Unpack[ModelOptions]) -> list[CountedWorkload]:
        listed = self._call(["workloads"], inputs, options)["workloads"]
        return [CountedWorkload(**_known(CountedWorkload, entry)) for entry in listed]

    def snapshot(
        self, inputs: Inputs = (), *, out: StrPath | None = None, **options: Unpack[SnapshotOptions]
    ) -> Snapshot:
        """Opens a snapshot of the bests as they are now. With `out`, that file is kept."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "snapshot") if out is None else out
            self._call(["db", "snapshot"], inputs, {**options, "out": path})
            return Snapshot(path)

    def _has_records(self) -> bool:
        """A database that was never made holds nothing, and has no snapshot."""
        uses_server = self._db is None and (self._server or os.environ.get("HONE_SERVER"))
        return bool(uses_server) or Path(self._db or "hone.db").exists()

    def _call(self, command: list[str], inputs: Inputs, options: Mapping[str, object]) -> Any:
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        texts = [os.fsdecode(each) for each in listed]
        # Such a name would be taken for a flag.
        paths = ["./" + text if text.startswith("-") else text for text in texts]
        arguments = [*command, *paths, "--json", *self._source, *_flags(options)]
        status, output, remarks = run_hone(arguments, verbose=self._verbose, server=self._server)
        if status == 0:
            return json.loads(output)
        message = remarks.rpartition("hone: ")[2].strip() or f"hone ended with status {status}"
        raise BadInputError(message) if status == 2 else Error(message)
