"""The ways to call an optimised model, and the back end of torch.compile."""

import collections
import copy
import gc
import types
import weakref

import hone
import hone.torch
import pytest
import torch
from torch import nn
from torch_models import Of, expect_plans, expect_same, optimize, plans_run, winner  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error:hone.torch")


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 8), nn.Embedding(40, 8)
        self.weight, self.bias = nn.Parameter(torch.randn(8, 6)), nn.Parameter(torch.randn(6))
        self.config = types.SimpleNamespace(size=6)

    def forward(self, input_ids, mask=None, scale=1.0):
        x = self.words(input_ids) + self.places(torch.arange(input_ids.shape[1]))
        y = torch.addmm(self.bias, x.view(-1, 8), self.weight).view(*input_ids.shape, 6)
        return {"states": scale * (y if mask is None else y * mask[..., None])}

    def describe(self):
        return f"{self.config.size} wide"


def tokens(batch, length):
    ids = torch.randint(20, (batch, length))
    return collections.UserDict(mask=ids % 2, input_ids=ids)


def test_a_mapping_is_the_keywords_and_attributes_pass_through():
    model = Encoder().eval()
    fast = hone.torch.optimize(model, tokens(2, 5), keywords={"scale": 2.0}, source=hone.Snapshot())
    assert fast.layers[0].best.workload.startswith("gemm m=10 n=6 k=8")
    given = tokens(2, 5)
    expect_plans(1, fast, model, **given, scale=2.0)
    expect_plans(1, fast, model, given["input_ids"], given["mask"], 2.0)
    with pytest.warns(UserWarning, match="differs from the example"):
        expect_same(fast, model, **given, scale=3.0)
    assert (fast.config, fast.describe()) == (model.config, "6 wide")
    fast.config = types.SimpleNamespace(size=7)
    assert model.describe() == "7 wide"
    with pytest.raises(AttributeError, match="nothing"):
        _ = fast.nothing


def test_a_dict_that_is_no_keywords_is_one_argument():
    class OfBatch(nn.Linear):
        def forward(self, batch):
            return super().forward(batch["x"])

    model = OfBatch(8, 4).eval()
    fast = hone.torch.optimize(model, {"x": torch.randn(3, 8)}, source=hone.Snapshot())
    expect_plans(1, fast, model, {"x": torch.randn(3, 8)})


def test_a_range_is_one_plan_and_other_sizes_get_theirs():
    model = Encoder().eval()
    fast = hone.torch.optimize(model, tokens(1, 5), dynamic={1: (1, 30)}, source=hone.Snapshot())
    assert fast.layers[0].best.workload.startswith("gemm m=1:30 ")
    for shape in [(1, 2), (1, 30), (1, 37), (1, 1), (3, 7), (2, 9)]:
        expect_plans(1, fast, model, **tokens(*shape))
    assert len(fast._server._programs) == 3
    with pytest.raises(hone.BadInputError, match="no range round"):
        hone.torch.optimize(model, tokens(1, 5), dynamic={"mask": {1: (6, 9)}})


def test_a_branch_on_a_size_is_followed():
    model = Of(
        lambda self, x: self.linear(x) + (len(x) > 4) + 2 * (len(x) == 1), linear=nn.Linear(8, 4)
    )
    fast = optimize(model, torch.randn(3, 8), dynamic={0: (1, 8)})
    for rows in (2, 4, 5, 1, 9):
        expect_plans(1, fast, model, torch.randn(rows, 8))


def test_a_model_that_branches_on_its_data_has_its_pieces_taken():
    model = Of(
        lambda self, x: self.b(y) if (y := self.a(x)).sum() > 0 else -y,
        a=nn.Linear(8, 8, bias=False),
        b=nn.Linear(8, 8),
    )
    x = torch.randn(3, 8)
    x *= model.a(x).sum().sign().item()
    fast = optimize(model, x)
    assert [layer.left_because for layer in fast.layers] == ["", ""]
    expect_plans(2, fast, model, x)
    expect_plans(1, fast, model, -x)


def test_weights_that_are_not_aligned_are_read():
    model = nn.Linear(8, 4)
    memory = bytearray(b"\0" + model.weight.detach().numpy().tobytes())
    model.weight.data = torch.frombuffer(memory, dtype=torch.float32, offset=1).view(4, 8)
    expect_plans(1, optimize(model, torch.randn(3, 8)), model, torch.randn(3, 8))


def test_a_saved_model_keeps_its_kernels(tmp_path):
    model = nn.Linear(8, 4)
    torch.save(optimize(model, torch.randn(3, 8), source="net.db", trials=1), "fast.pt")
    for file in tmp_path.glob("net.db*"):
        file.is_dir() or file.unlink()
    fast = torch.load("fast.pt", weights_only=False)
    assert fast.layers[0].best.match == "exact"
    expect_plans(1, fast, model, torch.randn(3, 8))


@pytest.fixture
def fresh_dynamo():
    torch.compiler.reset()


def small_net():
    return nn.Sequential(
        nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(inplace=True), nn.Linear(3, 5)
    ).eval()


@pytest.mark.usefixtures("fresh_dynamo")
def test_the_back_end_follows_weights_and_sizes():
    model = small_net()
    fast = torch.compile(model, backend="hone")
    edits = [
        lambda: None,
        lambda: model[0].weight.data.neg_(),
        lambda: model[1].running_mean.add_(1),
        lambda: setattr(model[3].weight, "data", torch.randn(5, 3)),
        lambda: setattr(model[3], "bias", nn.Parameter(torch.randn(5))),
    ]
    for edit in edits:
        edit()
        expect_plans(1, fast, model, torch.randn(2, 2, 5))
    for batch in (3, 7, 20):
        expect_plans(1, fast, model, torch.randn(batch, 2, 5))


@pytest.mark.usefixtures("fresh_dynamo")
def test_one_graph_serves_each_module_with_its_own_weights_and_keeps_none_alive():
    models = [small_net(), small_net()]
    fasts = [torch.compile(model, backend="hone") for model in models]
    for at in (0, 1, 0):
        expect_plans(1, fasts[at], models[at], torch.randn(2, 2, 5))
    weights = weakref.ref(models[1][0].weight)
    del models[1], fasts[1]
    gc.collect()
    assert weights() is None


@pytest.mark.usefixtures("fresh_dynamo")
def test_the_back_end_leaves_gradients_to_pytorch():
    model, x = small_net(), torch.randn(2, 2, 5)
    twin = copy.deepcopy(model)
    with pytest.warns(UserWarning, match="needs gradients"):
        torch.compile(model, backend="hone")(x).sum().backward()
    twin(x).sum().backward()
    torch.testing.assert_close(model[0].weight.grad, twin[0].weight.grad)


@pytest.mark.usefixtures("fresh_dynamo")
def test_the_back_end_tunes_when_it_is_given_time(tmp_path):
    model = small_net()
    options = {"source": "net.db", "time": "20s", "trials": 1}
    expect_plans(
        1, torch.compile(model, backend="hone", options=options), model, torch.randn(2, 2, 5)
    )
    assert (tmp_path / "net.db").exists()
    with pytest.raises(Exception, match="tiem"):
        torch.compile(model, backend="hone", options={"tiem": 1})(torch.randn(2, 2, 5))
