"""The optimised model gives what the model would give, whatever happens to it or around it."""

import copy
import io
import pickle
import random
import types
import warnings

import hone
import hone.torch
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hone.torch import _rewrite, _tuned_part
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

# A call that leaves the kernels must say so, and a test that expects that must too.
pytestmark = pytest.mark.filterwarnings("error:hone.torch")
torch.manual_seed(0)
X = torch.randn(3, 8)


@pytest.fixture(scope="module", autouse=True)
def kernels_always_win():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_rewrite, "_race", lambda *arguments: [1.0, 2.0])
        yield


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Tanh())
        self.norm = nn.LayerNorm(4)
        self.gains = [2.0]
        self.config = types.SimpleNamespace(shift=1.0)
        self.mask = torch.ones(4)

    def forward(self, x):
        return self.norm(self.body(x)) * self.gains[0] * self.mask + self.config.shift


class Around(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear = nn.Linear(8, 4)
        self.register_buffer("total", torch.zeros(4))
        self.calls = 0
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def optimize(model, *example):
    return hone.torch.optimize(model.eval(), example or X, source=hone.Snapshot())


@pytest.fixture(scope="module")
def shared(kernels_always_win):
    return optimize(Net())


@pytest.fixture
def fast(shared):
    """Capturing is slow, so tests share one model, and each leaves it as it found it."""
    weights = copy.deepcopy(shared.state_dict())
    yield shared
    shared.eval().load_state_dict(weights)
    shared.zero_grad()
    expect_kernels(shared)


def expect_kernels(fast, x=X):
    calls = []
    run = _tuned_part.TunedPart.__call__
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(
            _tuned_part.TunedPart, "__call__", lambda *given: calls.append(1) or run(*given)
        )
        assert_close(fast(x), fast.original(x))
    assert calls


def falls_back(reason):
    return pytest.warns(UserWarning, match=f"{reason}.*original model runs")


def expect_model(fast, reason, x=X):
    torch.manual_seed(1)
    with falls_back(reason):
        ours = fast(x)
    torch.manual_seed(1)
    assert_close(ours, fast.original(x), rtol=0, atol=0)


def train_a_step(model, **options):
    model.train()(X).square()[:, 0].sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.1, **options).step()
    model.eval()


def swap_data(model):
    norm = model.body[1]
    norm.weight.data, norm.bias.data = norm.bias.data, norm.weight.data


EDITS = {
    "load_state_dict": lambda model: model.load_state_dict(Net().state_dict()),
    "step": train_a_step,
    "fused step": lambda model: train_a_step(model, fused=True),
    "statistics": lambda model: (model.train()(X), model.eval()),
    "one element through data": lambda model: model.body[0].weight.data[2, 3].add_(1),
    "new data": lambda model: setattr(model.body[0].weight, "data", torch.randn(8, 4).t()),
    "swapped data": swap_data,
    "untuned layer": lambda model: model.norm.bias.data.add_(1),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_the_kernels_follow_the_weights(fast, edit):
    before = fast(X)
    edit(fast.original)
    expect_kernels(fast)
    assert not torch.allclose(fast(X), before)


def add_table(self, x):
    return (self.linear(x) + self.table).relu()


def test_weights_are_packed_again_only_after_a_write(monkeypatch):
    model = Around(add_table)
    # The kernel reads this through a pointer that would also allow a write.
    model.table = torch.randn(3, 4)
    fast = optimize(model)
    packed = []
    load = hone.Snapshot.load_model
    monkeypatch.setattr(
        hone.Snapshot, "load_model", lambda *given, **more: packed.append(1) or load(*given, **more)
    )
    fast.original(X).sum().backward()
    fast(X).sum().backward()
    assert not packed
    model.linear.bias.data.zero_()
    fast(X), fast(X)
    assert len(packed) == 1


def test_two_optimised_models_both_see_a_write():
    model = nn.Linear(8, 4)
    both = optimize(model), optimize(model)
    model.weight.data[1, 1] = 5
    for fast in both:
        expect_kernels(fast)


def test_memory_that_numpy_or_other_processes_share_is_followed():
    model = nn.Linear(8, 4)
    weights = np.ones((4, 8), np.float32)
    model.weight.data = torch.from_numpy(weights)
    fast = optimize(model)
    bias = model.bias.detach().numpy()
    for array in (weights, bias, bias):
        array += 1
        expect_kernels(fast)
    model.share_memory()
    expect_kernels(fast)
    model.bias.data.neg_()
    expect_kernels(fast)


def test_a_model_from_a_file_is_followed():
    torch.save(nn.Linear(8, 64), "model.pt")
    fast = optimize(torch.load("model.pt", weights_only=False))
    fast.original.weight.data[32, 0] = 5
    expect_kernels(fast)


def test_inference_tensors_are_followed():
    with torch.inference_mode():
        fast = optimize(nn.Linear(8, 4))
        fast.original.weight[0, 0] = 3
        expect_kernels(fast)


@pytest.mark.parametrize("value", [float("inf"), float("nan")])
def test_weights_that_stop_being_finite_are_left_to_pytorch(fast, value):
    fast.original.body[0].weight.data[0, 0] = value
    assert_close(fast(X), fast.original(X), equal_nan=True)
    assert "not all finite" in fast.layers[0].left_because


REPLACEMENTS = {
    "parameter": lambda model: (model.body[0], "weight", nn.Parameter(torch.randn(4, 8))),
    "buffer": lambda model: (model.body[1], "running_mean", torch.randn(4)),
    "submodule": lambda model: (model.body, "3", nn.Sigmoid().eval()),
    "attribute": lambda model: (model.body[1], "eps", 0.5),
    "list": lambda model: (model, "gains", [3.0]),
    "configuration": lambda model: (model.config, "shift", 2.0),
    "class": lambda model: (model.body[3], "__class__", nn.Sigmoid),
}


@pytest.mark.parametrize("replacement", REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_the_model_runs_while_a_part_is_replaced(fast, replacement):
    owner, name, other = replacement(fast.original)
    own = getattr(owner, name)
    setattr(owner, name, other)
    expect_model(fast, "replaced")
    setattr(owner, name, own)


def test_the_model_runs_while_other_state_differs(fast):
    model = fast.original
    model.gains[0] = 5.0
    expect_model(fast, "replaced")
    model.gains[0] = 2.0
    model.mask[1] = 0
    expect_model(fast, "neither a parameter nor a buffer")
    model.mask[1] = 1
    model.body[2].train()
    expect_model(fast, "training mode")
    fast.train()
    expect_model(fast, "training mode")


def test_a_change_of_type_is_followed():
    fast = optimize(nn.Linear(8, 4)).bfloat16()
    expect_model(fast, "differs", X.bfloat16())
    with falls_back("shape, type or device"), pytest.raises(RuntimeError, match="dtype"):
        fast(X)
    expect_kernels(fast.float())


HOOKS = {
    "forward": lambda model: model.body[0].register_forward_hook(lambda m, x, y: y + 1),
    "pre": lambda model: model.register_forward_pre_hook(lambda m, x: x[0] * 2),
    "global": lambda model: nn.modules.module.register_module_forward_hook(
        lambda m, x, y: y + 1 if m is model.body[0] else y
    ),
    "backward": lambda model: model.norm.register_full_backward_hook(lambda m, x, y: None),
}


@pytest.mark.parametrize("register", HOOKS.values(), ids=HOOKS)
def test_a_hook_that_is_added_later_runs(fast, register):
    with register(fast.original):
        expect_model(fast, "hooks")


def test_an_earlier_hook_sees_only_the_callers_tensors():
    model, seen = Net(), []
    with model.body[0].register_forward_hook(lambda m, x, y: seen.append(y) or y + 1):
        fast = optimize(model)
        assert not seen
        expect_model(fast, "hooks")
        assert_close(seen, [F.linear(X, *model.body[0].parameters())] * 2)
    expect_kernels(fast)


def test_a_model_that_needs_its_hook_runs_as_it_is():
    model = nn.Linear(4, 4)
    model.register_forward_pre_hook(lambda m, x: x[0][:, :4])
    expect_model(optimize(model), "without its hooks")


@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.weight_norm,
        nn.utils.parametrizations.weight_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_computed_weights_follow_their_sources(wrap):
    model = wrap(nn.Linear(8, 4))
    fast = optimize(model)
    assert type(model.weight) is torch.Tensor
    expect_kernels(fast)
    for parameter in model.parameters():
        parameter.data.add_(1)
    expect_kernels(fast)
    expect_same_gradients(fast, lambda module: module(X).square().sum())
    parametrize.register_parametrization(model, "bias", nn.Tanh())
    expect_model(fast.eval(), "replaced")


def expect_same_gradients(fast, loss):
    found = []
    for module in (fast, fast.original):
        fast.zero_grad()
        loss(module).backward()
        found.append([parameter.grad for parameter in fast.parameters()])
    assert any(gradient is not None for gradient in found[0])
    assert_close(*found, atol=1e-4, rtol=1e-4)


def penalty(module):
    (gradient,) = torch.autograd.grad(module(X)[0, 0], next(module.parameters()), create_graph=True)
    return gradient.square().sum()


LOSSES = {
    "head": lambda module: F.linear(module(X), X[:, :4]).square().sum(),
    "in place": lambda module: module(X).relu_()[:, 0].sum(),
    "chained": lambda module: module(module(X).repeat(1, 2))[:, 0].sum(),
    "second order": penalty,
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_backward_gives_the_models_gradients(fast, loss):
    expect_same_gradients(fast, loss)


def test_a_parameters_hook_runs_once(fast):
    with fast.original.norm.bias.register_hook(lambda gradient: 2 * gradient):
        expect_same_gradients(fast, LOSSES["head"])


def test_a_parameter_outside_the_model_gets_its_gradient():
    gain = nn.Parameter(torch.ones(4))
    fast = optimize(Around(lambda self, x: self.linear(x) * gain))
    expect_kernels(fast)
    with falls_back("needs gradients"):
        fast(X).sum().backward()
    assert_close(gain.grad, fast.original(X).sum(0))


def test_backward_is_for_the_model_as_it_was_called(fast):
    expected = torch.autograd.grad(fast.original(X)[0, 0], list(fast.parameters()))
    y = fast(X)
    fast.train()
    assert_close(torch.autograd.grad(y[0, 0], list(fast.parameters())), expected)
    assert fast.original.body[1].training
    y = fast.eval()(X)
    fast.load_state_dict(fast.state_dict())
    with pytest.raises(hone.Error, match="changed since the call"):
        y.sum().backward()


def test_a_result_serves_for_inference_without_no_grad(fast):
    y, expected = fast(X), fast.original(X).detach()
    assert y.requires_grad
    assert_close(y.softmax(1).max(1).values.numpy(), expected.softmax(1).amax(1).numpy())
    assert f"{y[0, 0]:.1f}" == f"{float(y[0, 0]):.1f}"
    assert_close(np.asarray(y), np.from_dlpack(y))
    assert_close(copy.deepcopy(y), expected)
    torch.save(y, file := io.BytesIO())
    assert_close(torch.load(io.BytesIO(file.getvalue())), expected)
    fast(-X)
    assert_close(y, expected)


def test_a_result_is_plain_where_nothing_needs_a_gradient(fast):
    with torch.no_grad():
        results = [fast(X)]
    with torch.inference_mode():
        results.append(fast(X))
    results.append(fast.requires_grad_(False)(X))
    fast.requires_grad_(True)
    assert [(type(y), y.requires_grad) for y in results] == [(torch.Tensor, False)] * 3


def under_autocast(module):
    with torch.autocast("cpu"):
        return module(X)


def tangent(module):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(module(forward_ad.make_dual(X, X.flip(0)))).tangent


def flops(module):
    with FlopCounterMode(display=False) as counter:
        module(X)
    return counter.get_total_flops()


class Doubling(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs)
        return 2 * result if func is F.linear else result


USES = {
    "autocast": under_autocast,
    "forward mode": tangent,
    "vmap": lambda module: torch.vmap(module)(torch.stack([X, -X])),
    "jacrev": lambda module: torch.func.jacrev(module)(X),
    "dispatch mode": flops,
    "subclass": lambda module: module(X.as_subclass(Doubling)),
    "negated view": lambda module: module(torch.complex(X, X).conj().imag),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_what_changes_the_operators_gets_the_model(fast, use):
    with falls_back(""):
        ours = use(fast)
    assert_close(ours, use(fast.original), rtol=0, atol=0)


RECORDERS = {
    "trace": lambda module: torch.jit.trace(module, X),
    "export": lambda module: torch.export.export(module, (X,)).module(),
    "compile": lambda module: torch.compile(module, backend="eager", fullgraph=True),
}


@pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_recording_is_of_the_model(record):
    fast = optimize(nn.Sequential(nn.Linear(8, 4), nn.Tanh()))
    assert_close(record(fast)(-X), fast.original(-X))
    expect_kernels(fast)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_copy_is_independent_and_a_script_is_the_models():
    fast = optimize(nn.Linear(8, 4))
    other, before = copy.deepcopy(fast), fast(X)
    other.original.weight.data.neg_()
    expect_kernels(other)
    assert torch.equal(fast(X), before)
    assert_close(torch.jit.script(fast)(X), before)
    expect_kernels(pickle.loads(pickle.dumps(fast)))


def accumulate(self, x):
    y = self.linear(x)
    self.total += y.detach().sum(0)
    return y + self.total + torch.rand_like(y)


def test_optimize_leaves_buffers_and_generators_and_calls_advance_them():
    model = Around(accumulate)
    twin, generator = copy.deepcopy(model), torch.get_rng_state()
    fast = optimize(model)
    assert torch.equal(torch.get_rng_state(), generator)
    assert not model.total.any()
    with torch.no_grad():
        ours = [fast(X), fast(X), model.total]
        torch.set_rng_state(generator)
        assert_close(ours, [twin(X), twin(X), twin.total])
    with falls_back("needs gradients"):
        fast(X)


def test_a_write_to_an_argument_reaches_the_caller():
    x = X.clone()
    fast = optimize(Around(lambda self, x: self.linear(x.relu_())), x)
    assert torch.equal(x, X)
    with torch.no_grad():
        assert_close((fast(x), x), (fast.original.linear(X.relu()), X.relu()))


def test_a_layer_whose_shape_depends_on_the_data_stays():
    fast = optimize(Around(lambda self, x: self.linear(x[x[:, 0] > 0])), X.abs())
    assert "depends on the data" in fast.layers[0].left_because
    x = torch.cat([X[:1].abs(), -X[1:].abs()])
    assert_close(fast(x), fast.original(x))


def count_calls(self, x):
    self.calls += 1
    return self.linear(x) * min(self.calls, 1)


def keep_features(self, x):
    self.features = self.linear(x)
    return self.features


def write_through_data(self, x):
    self.total.data = self.total + 1
    return self.linear(x) + self.total


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (count_calls, "changes the model's attributes"),
        (keep_features, "changes the model's attributes"),
        (write_through_data, "does not do as the model does"),
        (lambda self, x: self.linear(x) * random.uniform(1, 1e6), "different results"),
        (lambda self, x: self.linear(x).as_strided((2, 2), (1, 2)), "lie in memory"),
    ],
)
def test_a_model_that_no_graph_can_stand_for_runs_as_it_is(function, reason):
    model = Around(function)
    random.seed(0)
    generator, names = random.getstate(), set(vars(model))
    with warnings.catch_warnings(action="ignore"):
        fast = optimize(model)
    assert (random.getstate(), set(vars(model)), model.calls) == (generator, names, 0)
    assert not model.total.any()
    twin = copy.deepcopy(model)
    with falls_back(reason):
        ours = [fast(X), fast(X)]
    random.seed(0)
    assert_close(ours, [twin(X), twin(X)])
