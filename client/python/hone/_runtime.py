"""Snapshots, kernels, layers and models, through libhone. All are thread-safe."""

import dataclasses
import itertools
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_void_p
from typing import Any, TypedDict, Unpack
from urllib.parse import unquote

from . import _library
from ._library import check, lib
from ._results import BadInputError, Best
from ._tensors import TensorSpec, Views, empty_like, spec_of, stream_of

__all__ = ["Choice", "Kernel", "Layer", "Model", "Snapshot", "StrPath", "TensorSpec"]

StrPath = str | os.PathLike[str]
# A model's size is a number, a range with both its ends, or a sum such as "past+tokens".
Dims = Mapping[str, int | tuple[int, int] | str]


class Choice(TypedDict, total=False):
    target: str | None
    isa: str | None
    threads: int | None
    cache: str | None
    max_error: float | None
    family: str | None
    plain_sums: bool


class LoadOptions(Choice, total=False):
    device: int | None


def _text(text: StrPath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInputError(f"{text!r} holds a null character")
    return encoded


def _options_text(options: Mapping[str, object], exact: bool) -> bytes:
    words = [
        f"{key}={1 if value is True else value}"
        for key, value in options.items()
        if value is not None and value is not False
    ]
    return _text(" ".join(words + ["require=exact"] * exact))


def dim_texts(dims: Dims) -> list[str]:
    return [
        f"{name}={':'.join(map(str, size)) if isinstance(size, tuple | list) else size}"
        for name, size in dims.items()
    ]


def _sized(
    ask: Any, handle: c_void_p, given: Views, specs: Sequence[TensorSpec]
) -> list[TensorSpec]:
    """The outputs as they are for these inputs."""
    sized = []
    for index, spec in enumerate(specs):
        shape = _library.Shape()
        check(ask(handle, given.tensors, given.count, index, shape))
        sized.append(dataclasses.replace(spec, shape=tuple(shape.sizes[: shape.ndim])))
    return sized


def _knob_value(label: str) -> int | float | str:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?", label):
        return unquote(label.strip("'"))
    return int(label) if label.lstrip("-").isdigit() else float(label)


def _best_of(raw: _library.Best) -> Best:
    fields = {
        name: getattr(raw, name).decode(errors="replace") for name in (*_library.BEST_TEXTS, "node")
    }
    knobs = (word.split("=") for word in fields["config"].split())
    fields["config"] = {knob: _knob_value(label) for knob, label in knobs}
    verified = fields["match"] == "exact" and not fields["workload"].endswith(" reference=none")
    if fields["match"] == "exact":
        fields.update(time_us=raw.time_us, error=raw.error if verified else None)
    return Best(**fields, verified=verified)


class _Owner:
    def __init__(self, create: Callable[[object], int], free: Callable[[c_void_p], None]) -> None:
        self._handle = c_void_p()
        check(create(byref(self._handle)))
        # At exit, another thread may still be using it.
        finalizer: Any = weakref.finalize(self, free, self._handle)
        finalizer.atexit = False

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def __copy__(self) -> Any:
        return self

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be pickled; keep the snapshot's file")


class Snapshot(_Owner):
    """What `hone db snapshot` wrote. Without a path it is empty, and serves default configs."""

    def __init__(self, path: StrPath | None = None) -> None:
        name = None if path is None else _text(path)
        super().__init__(lambda handle: lib.hone_open(name, handle), lib.hone_close)
        # The file may be deleted or replaced while this is in use.
        self._file = None if name is None else os.open(name, os.O_RDONLY)
        if self._file is not None:
            weakref.finalize(self, os.close, self._file)

    def __reduce__(self) -> Any:
        if self._file is None:
            return Snapshot, ()
        return _snapshot_of, (os.pread(self._file, os.fstat(self._file).st_size, 0),)

    def record_misses(self, path: StrPath | None) -> None:
        """Appends each workload without an exact match to a file that `tune` reads."""
        check(lib.hone_record_misses(self._handle, None if path is None else _text(path)))

    def lookup(self, workload: str, *, exact: bool = False, **options: Unpack[LoadOptions]) -> Best:
        raw = POINTER(_library.Best)()
        words = _options_text(options, exact)
        check(lib.hone_lookup(self._handle, _text(workload), words, byref(raw)))
        try:
            return _best_of(raw.contents)
        finally:
            lib.hone_best_free(raw)

    def load(
        self, workload: str, *, exact: bool = False, **options: Unpack[LoadOptions]
    ) -> "Kernel":
        """Compiles and checks the best kernel, unless that has been done on this machine."""
        words = _options_text(options, exact)
        return Kernel(lambda handle: lib.hone_load(self._handle, _text(workload), words, handle))

    def load_model(
        self,
        path: StrPath,
        *,
        dim: Dims | None = None,
        input_shape: Mapping[str, Sequence[int]] | None = None,
        plans: int | None = None,
        grow: bool = False,
        mapped: bool = False,
        exact: bool = False,
        **options: Unpack[LoadOptions],
    ) -> "Model":
        """Loads a whole ONNX model, with what `Client.compile` has tuned for it.

        Sizes that stay open are planned when they are first met, and the last `plans` are kept.
        `grow` and `mapped` are libhone's dim=auto and mapped=1.
        """
        sizes = [f"dim={text}" for text in dim_texts(dim or {}) + ["auto"] * grow]
        for name, shape in (input_shape or {}).items():
            sizes.append(f"input_shape={name}={'x'.join(map(str, shape))}")
        others = _options_text({**options, "plans": plans, "mapped": mapped}, exact)
        words = b" ".join([others, *map(_text, sizes)])
        return Model(lambda handle: lib.hone_model_load(self._handle, _text(path), words, handle))


def _snapshot_of(contents: bytes) -> Snapshot:
    with tempfile.NamedTemporaryFile() as file:
        file.write(contents)
        file.flush()
        return Snapshot(file.name)


class Kernel(_Owner):
    """From `Snapshot.load`. `constants`, `inputs` and `outputs` list its tensors in order."""

    def __init__(self, load: Callable[[object], int]) -> None:
        super().__init__(load, lib.hone_kernel_free)
        self.best = _best_of(lib.hone_kernel_best(self._handle).contents)
        self.constants = self._specs(_library.CONSTANT)
        self.inputs = self._specs(_library.INPUT)
        self.outputs = self._specs(_library.OUTPUT)
        self.has_ranges = bool(lib.hone_kernel_has_ranges(self._handle))

    def _specs(self, use: int) -> tuple[TensorSpec, ...]:
        found = (lib.hone_kernel_tensor(self._handle, use, index) for index in itertools.count())
        return tuple(spec_of(raw.contents) for raw in itertools.takewhile(bool, found))

    def pack(self, *constants: object, stream: int | None = None) -> "Layer":
        """The constants are no longer needed afterwards."""
        if stream is None and constants:
            stream = stream_of(constants[0])
        views = Views(constants, self.constants, stream)
        return Layer(
            self,
            lambda handle: lib.hone_pack(self._handle, views.tensors, views.count, stream, handle),
        )


class Layer(_Owner):
    """From `Kernel.pack`."""

    def __init__(self, kernel: Kernel, pack: Callable[[object], int]) -> None:
        super().__init__(pack, lib.hone_layer_free)
        self.kernel = kernel

    def __call__(self, *inputs: object, out: Any = None, stream: int | None = None) -> Any:
        """Gives `out`, or a new tensor of the input's library; a tuple if there are several."""
        specs: Sequence[TensorSpec] = self.kernel.outputs
        if stream is None and inputs:
            stream = stream_of(inputs[0])
        given = Views(inputs, self.kernel.inputs, stream)
        if out is None and self.kernel.best.family == "custom":
            raise BadInputError("a custom kernel may read what it writes, so give that as out=")
        if out is None:
            if self.kernel.has_ranges:
                specs = _sized(lib.hone_kernel_output_shape, self.kernel._handle, given, specs)
            made = tuple(empty_like(inputs[0], spec) for spec in specs)
            out = made[0] if len(made) == 1 else made
        results = Views(out if isinstance(out, tuple) else (out,), specs, stream, written=True)
        check(
            lib.hone_run(
                self._handle, given.tensors, given.count, results.tensors, results.count, stream
            )
        )
        return out


class Model(_Owner):
    """From `Snapshot.load_model`. The `role` of each of its tensors is the model's name for it."""

    def __init__(self, load: Callable[[object], int]) -> None:
        super().__init__(load, lib.hone_model_free)
        self.inputs = tuple(map(spec_of, self._listed(lib.hone_model_tensor, _library.INPUT)))
        self.outputs = tuple(map(spec_of, self._listed(lib.hone_model_tensor, _library.OUTPUT)))
        self.steps = tuple(map(_best_of, self._listed(lib.hone_model_step)))

    def _listed(self, function: Any, *arguments: int) -> list[Any]:
        found = (function(self._handle, *arguments, index) for index in itertools.count())
        return [raw.contents for raw in itertools.takewhile(bool, found)]

    def __call__(self, *inputs: object, out: Any = None, stream: int | None = None) -> Any:
        """Gives `out`, or a new tensor of the input's library; a tuple if there are several.

        It waits for a GPU unless it has a stream, which PyTorch's tensors there bring.
        """
        if stream is None and inputs:
            stream = stream_of(inputs[0])
        given = Views(inputs, self.inputs, stream)
        if out is None:
            specs = _sized(lib.hone_model_output_shape, self._handle, given, self.outputs)
            made = tuple(empty_like(inputs[0] if inputs else None, spec) for spec in specs)
            out = made[0] if len(made) == 1 else made
        results = Views(
            out if isinstance(out, tuple) else (out,), self.outputs, stream, written=True
        )
        run = lib.hone_model_run if stream is None else lib.hone_model_run_in
        check(run(self._handle, given.tensors, given.count, results.tensors, results.count, stream))
        return out

    def run(self, inputs: Mapping[str, object]) -> dict[str, Any]:
        """Takes the inputs and gives the outputs by their names."""
        names = [spec.role for spec in self.inputs]
        if set(inputs) != set(names):
            raise BadInputError(f"the model's inputs are {names}, not {list(inputs)}")
        out = self(*(inputs[name] for name in names))
        results = out if isinstance(out, tuple) else (out,)
        return {spec.role: result for spec, result in zip(self.outputs, results, strict=True)}
