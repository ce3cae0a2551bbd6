"""A captured graph with tuned parts in it, whose packed weights follow the model's."""

import dataclasses
import operator
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node, map_arg

from .._results import Best, Error
from ._calls import PLAIN_TENSORS, Call, UnservedError, share_memory
from ._capture import Capture, copy_of, rehearsal, results_agree, same_values
from ._devices import device_of
from ._gradients import Gradients
from ._parts import Values, partition
from ._result_tensor import ResultTensor
from ._rewrite import LayerReport, challenge, module_name, rewrite
from ._sizes import Sizes
from ._source import PartFile, Source
from ._tuned_part import TunedPart
from ._writer import UnsupportedError
from ._writes import WriteWatch


def _is_dense(value: Any) -> bool:
    return type(value) in PLAIN_TENSORS and value.layout == torch.strided and not value.is_nested


def _kind_of(tensor: torch.Tensor) -> object:
    return tensor.shape, tensor.dtype, tensor.device


def _evaluate(module: GraphModule, nodes: Iterable[Node], values: dict[Node, Any]) -> None:
    """Adds the present values of these constant nodes, and of all that they are computed from."""
    for node in nodes:
        target: Any = node.target
        if node in values:
            continue
        if node.op == "get_attr":
            values[node] = operator.attrgetter(target)(module)
        else:
            _evaluate(module, node.all_input_nodes, values)
            arguments: Any = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = target(*arguments[0], **arguments[1])


class Program:
    """Calling it gives the model's result, or raises `UnservedError`. It is thread-safe."""

    # These are the arguments of the `WriteWatch`.
    _read: list[torch.Tensor]
    _exposed: list[torch.Tensor]
    _others: list[torch.Tensor]

    def __init__(self, captured: Capture, source: Source) -> None:
        """Raises `Error` if the graph with its plans does not give the model's result."""
        self.captured = captured
        self._source = source
        self._module = captured.module
        self._sizes = Sizes(self._module.graph, captured.open_axes)
        state = captured.state
        self._gradients = Gradients(state)
        self._can_replay = (
            state.can_substitute() and not captured.has_effects and not captured.has_outsiders
        )
        self._repacking = threading.Lock()
        with rehearsal(state):
            tracer = Interpreter(self._module, garbage_collect_values=False)
            tracer.run(*copy_of(captured.example.tensors))
            self._found = partition(self._module.graph, tracer.env)
            self._parts = self._found.parts
            self._dims = [self._sizes.dims_of(part.inputs, tracer.env) for part in self._parts]
            self._reports = [LayerReport(name="", part=at) for at in range(len(self._parts))]
            self._winners = self._find_winners(tracer.env)
        self._install(self._winners, {})
        self._choose_what_to_watch()
        # The check of the result also shows which tensors a call takes the marks from.
        trial = WriteWatch(self._read, [], [])
        with rehearsal(state):
            if not results_agree(self._run(*copy_of(captured.example.tensors)), captured.expected):
                raise Error("on the example, the optimised model's output is not the original's")
        self._exposed = trial.unmarked()
        exposed = set(map(id, self._exposed))
        self._read = [tensor for tensor in self._read if id(tensor) not in exposed]
        self._watch = WriteWatch(self._read, self._exposed, self._others)

    @contextmanager
    def _files(
        self, numbers: Iterable[int], values: Values, refusals: dict[int, str]
    ) -> Iterator[dict[int, PartFile]]:
        with tempfile.TemporaryDirectory() as folder:
            files = {}
            for at in numbers:
                file = PartFile(
                    Path(folder, f"part-{at}.onnx"),
                    self._dims[at],
                    self._parts[at].macs,
                    device_of(self._module.graph),
                )
                try:
                    file.path.write_bytes(self._parts[at].onnx_model(values).SerializeToString())
                    files[at] = file
                except UnsupportedError as reason:
                    refusals[at] = str(reason)
            yield files

    def _find_winners(self, values: Values) -> dict[int, TunedPart]:
        winners = {}
        refusals: dict[int, str] = {}
        self._bests: dict[str, Best] = {}
        with self._files(range(len(self._parts)), values, refusals) as files:
            self._source.prepare(list(files.values()))
            for at, file in files.items():
                try:
                    tuned = TunedPart(self._source.load(file), file.device)
                    hone_us, torch_us = challenge(self._parts[at], tuned, values)
                except (Error, UnservedError) as error:
                    refusals[at] = str(error).replace(str(file.path), "its part")
                    continue
                self._reports[at] = LayerReport(
                    name="", part=at, hone_us=hone_us, torch_us=torch_us
                )
                self._bests |= {
                    step.node: step
                    for step in tuned.model.steps
                    if step.workload.startswith(("conv", "deconv", "gemm"))
                }
                if torch_us < hone_us:
                    refusals[at] = "PyTorch is faster"
                else:
                    winners[at] = tuned
        for at, reason in refusals.items():
            self._reports[at] = dataclasses.replace(self._reports[at], left_because=reason)
        return winners

    def _choose_what_to_watch(self) -> None:
        state = self.captured.state
        values = self._constants(self._winners)
        packed = [value for node, value in values.items() if node.op == "get_attr"]
        # The graph reads parameters and buffers where they lie, but may hold the values of others.
        registered = {*map(id, state.model.parameters()), *map(id, state.model.buffers())}
        loose = [tensor for tensor in state.tensors if id(tensor) not in registered]
        self._loose = [(tensor, tensor.detach().clone()) for tensor in loose]
        self._kinds = list(map(_kind_of, state.tensors))
        read = {id(tensor): tensor for tensor in packed + loose if _is_dense(tensor)}
        self._read = list(read.values())
        used = [node for node in self._module.graph.find_nodes(op="get_attr") if node.users]
        _evaluate(self._module, used, values)
        self._others = [
            value for node in used if _is_dense(value := values[node]) and id(value) not in read
        ]

    def _constants(self, numbers: Iterable[int]) -> dict[Node, Any]:
        values: dict[Node, Any] = {}
        with torch.no_grad():
            for at in numbers:
                _evaluate(self._module, self._parts[at].constants, values)
        return values

    def _install(self, tuned: dict[int, TunedPart], refusals: dict[int, str]) -> None:
        self._run = rewrite(self._module, self._found, tuned).forward
        reports = {
            node: dataclasses.replace(report, left_because=refusals.get(at, report.left_because))
            for at, report in enumerate(self._reports)
            for node in self._parts[at].nodes
        }
        self.layers = tuple(
            dataclasses.replace(
                reports.get(node)
                or LayerReport(
                    name="", left_because=self._found.refusals.get(node, "its result is not used")
                ),
                name=module_name(node),
                best=self._bests.get(node.name),
            )
            for node in self._found.layers
        )

    def _repack(self) -> None:
        if list(map(_kind_of, self.captured.state.tensors)) != self._kinds:
            raise UnservedError("a tensor of the model has changed its shape, type or device")
        if not all(same_values(*pair) for pair in self._loose):
            raise UnservedError("a tensor that is neither a parameter nor a buffer has changed")
        watch = WriteWatch(self._read, self._exposed, self._others)
        tuned: dict[int, TunedPart] = {}
        refusals: dict[int, str] = {}
        with self._files(self._winners, self._constants(self._winners), refusals) as files:
            for at, file in files.items():
                try:
                    tuned[at] = TunedPart(self._source.load(file), file.device)
                except Error as error:
                    refusals[at] = str(error)
        self._winners |= tuned
        self._install(tuned, refusals)
        self._watch = watch

    def takes(self, tensors: Sequence[torch.Tensor]) -> bool:
        """They are those of a call that has the example's form."""
        return self._sizes.allow(tuple(tensor.shape for tensor in tensors))

    def __call__(self, call: Call) -> Any:
        """The model is as it was captured, but for the values of its tensors."""
        if self.captured.has_effects and share_memory(call.tensors):
            raise UnservedError("the model may write to arguments that share memory")
        trainable: list[torch.Tensor] = []
        tracked: list[torch.Tensor] = []
        if torch.is_grad_enabled() and not torch.is_inference_mode_enabled():
            trainable = self._gradients.trainable()
            tracked = [tensor for tensor in call.tensors if tensor.requires_grad]
            # A caller who tracks an argument will run backward, which then costs less on the model.
            is_training = any(type(tensor) is not ResultTensor for tensor in tracked)
            if is_training or ((trainable or tracked) and not self._can_replay):
                raise UnservedError("this call needs gradients")

        with torch.no_grad():
            if self._watch.has_seen_write():
                with self._repacking:
                    if self._watch.has_seen_write():
                        self._repack()
            result = self._run(*call.tensors)
        if trainable or tracked:
            return self._gradients.attach(result, call, trainable)
        return result
