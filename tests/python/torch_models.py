"""What the tests of hone.torch share."""

import hone
import hone.torch
import pytest
import torch
from hone.torch import _rewrite, _tuned_part
from torch import nn


@pytest.fixture(autouse=True)
def winner(monkeypatch):
    """Who is faster must not decide what a test covers."""
    times = [1.0, 2.0]
    race = _rewrite._race
    monkeypatch.setattr(_rewrite, "_race", lambda *arguments: race(*arguments) and times)
    torch.manual_seed(0)
    return times


class Of(nn.Module):
    """A model of a function of itself and its arguments, with the given members."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *arguments, **keywords):
        return self.function(self, *arguments, **keywords)


def optimize(model, *example, **options):
    return hone.torch.optimize(model.eval(), example, **{"source": hone.Snapshot(), **options})


def plans_run(call):
    """Gives the result of the call, and how many plans it ran."""
    runs = []
    run = _tuned_part.TunedPart.__call__
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(
            _tuned_part.TunedPart, "__call__", lambda *given: runs.append(1) or run(*given)
        )
        return call(), len(runs)


def expect_same(fast, model, *inputs, atol=2e-5, **keywords):
    with torch.no_grad():
        ours, theirs = fast(*inputs, **keywords), model(*inputs, **keywords)
    torch.testing.assert_close(ours, theirs, atol=atol, rtol=1e-4)


def expect_plans(count, fast, model, *inputs, **keywords):
    expect_same(fast, model, *inputs, **keywords)
    assert plans_run(lambda: fast(*inputs, **keywords))[1] == count
