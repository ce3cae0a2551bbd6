"""The Python side of a model, which an exported graph takes for granted.

That is its attributes, submodules and hooks, and which tensors it holds. Every call asks whether
they have changed, so they are kept in flat lists, which Python compares without running bytecode.
"""

import contextlib
import operator
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import torch
from torch.nn.modules import module as torch_module
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from ._calls import UnservedError

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_GLOBAL_HOOKS = [getattr(torch_module, "_global" + name) for name in _HOOKS]
# These hooks only compute a weight from other tensors, so a graph can hold them.
_WEIGHT_HOOKS = (BasePruningMethod, SpectralNorm, WeightNorm)
_BOOKKEEPING = set(vars(torch.nn.Module())) - {"_parameters", "_buffers", "_modules", *_HOOKS}


def _computed_weights(module: torch.nn.Module) -> list[str]:
    return [
        hook._tensor_name if isinstance(hook, BasePruningMethod) else hook.name
        for hook in module._forward_pre_hooks.values()
        if isinstance(hook, _WEIGHT_HOOKS)
    ]


class ModelState:
    """A record of a model as it is now. It holds the tensors, but no copy of their values."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.model = model
        self.modules: list[torch.nn.Module] = []
        self._containers: list[Any] = list(_GLOBAL_HOOKS)
        self._holders: list[Any] = []
        self._keys: list[Any] = []
        self._visit(model, set())
        self._held: list[Any] = list(map(operator.getitem, self._holders, self._keys))
        self.tensors: list[torch.Tensor] = list({id(each): each for each in self._held}.values())
        self._types = list(map(type, self.modules))
        self._empty = [each for each in self._containers if not each]
        self._filled = [each for each in self._containers if each]
        self._copies = [
            dict(each) if isinstance(each, dict) else each.copy() for each in self._filled
        ]
        self._children = [module._modules for module in self.modules if len(module._modules) > 1]
        self._orders = list(map(list, self._children))

    def _visit(self, value: Any, seen: set[int]) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        items: Any = ()
        if isinstance(value, torch.nn.Module):
            self.modules.append(value)
            skipped = _BOOKKEEPING.union(_computed_weights(value))
            value = vars(value)
            items = [(key, each) for key, each in value.items() if key not in skipped]
            # The fields of a configuration count, but not all that they lead to.
            self._containers += [vars(each) for _, each in items if _has_fields(each)]
        elif isinstance(value, dict):
            items = value.items()
        elif isinstance(value, list | tuple):
            items = enumerate(value)
        if isinstance(value, dict | list | set):
            self._containers.append(value)
        for key, each in items:
            if isinstance(each, torch.Tensor):
                self._holders.append(value)
                self._keys.append(key)
            else:
                self._visit(each, seen)

    def has_changed(self) -> bool:
        try:
            held = map(operator.getitem, self._holders, self._keys)
            if any(self._empty) or not all(map(operator.is_, held, self._held)):
                return True
        except LookupError:
            return True
        if list(map(type, self.modules)) != self._types:
            return True
        if list(map(list, self._children)) != self._orders:
            return True
        if self._equals_copies():
            return False
        self._accept_harmless_changes()
        return not self._equals_copies()

    def require_plain_inference(self) -> None:
        if any(module.training for module in self.model.modules()):
            raise UnservedError("the model is in training mode")
        if self.hooks():
            raise UnservedError("the model has hooks")

    def require_unchanged(self) -> None:
        if self.has_changed():
            self.require_plain_inference()
            raise UnservedError("a part of the model was replaced since it was optimised")

    def _equals_copies(self) -> bool:
        try:
            return self._filled == self._copies
        except (RuntimeError, TypeError, ValueError):
            return False  # An array was replaced, and comparing arrays gives no plain answer.

    def _accept_harmless_changes(self) -> None:
        copies = dict(zip(map(id, self._filled), self._copies, strict=True))
        for module in self.modules:
            attributes = vars(module)
            for name in ("_is_full_backward_hook", *_computed_weights(module)):
                if name in attributes:
                    copies[id(attributes)][name] = attributes[name]

    def restore(self) -> None:
        for container in self._empty:
            container.clear()
        for container, copy in zip(self._filled, self._copies, strict=True):
            if isinstance(container, list):
                container[:] = copy
                continue
            # Other threads may be reading the model, so nothing is emptied without need.
            if list(container) != list(copy):
                container.clear()
            container.update(copy)

    def can_substitute(self) -> bool:
        """Whether `substitute` reaches every place that holds a trainable tensor."""
        places = zip(self._holders, self._held, strict=True)
        return not any(isinstance(holder, tuple) and each.requires_grad for holder, each in places)

    def substitute(self, tensors: Mapping[int, torch.Tensor]) -> None:
        """Until `restore`, the model holds these in place of the tensors that have their ids."""
        for holder, key, held in zip(self._holders, self._keys, self._held, strict=True):
            if id(held) in tensors:
                holder[key] = tensors[id(held)]

    def hooks(self) -> list[tuple[dict[int, Any], int]]:
        """The table and the key of each hook that a graph cannot hold, global ones included."""
        tables = [vars(module).get(name, {}) for module in self.modules for name in _HOOKS]
        return [
            (table, key)
            for table in tables + _GLOBAL_HOOKS
            for key, hook in table.items()
            if not isinstance(hook, _WEIGHT_HOOKS)
        ]

    @contextlib.contextmanager
    def plain_inference(self) -> Iterator[None]:
        """Inside, the model is as a graph stands for it: no training, hooks or autocast."""
        training = [module for module in self.model.modules() if module.training]
        hooks = self.hooks()
        tables = [(table, dict(table)) for table, _ in hooks]
        try:
            for module in training:
                module.training = False
            for table, key in hooks:
                del table[key]
            with contextlib.ExitStack() as modes:
                for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                    modes.enter_context(torch.autocast(kind, enabled=False))
                yield
        finally:
            for module in training:
                module.training = True
            for table, saved in tables:
                table.clear()
                table.update(saved)


def _has_fields(value: object) -> bool:
    is_other = callable(value) or isinstance(value, torch.Tensor | ModuleType | dict)
    return not is_other and isinstance(getattr(value, "__dict__", None), dict)
