import hone
import hone.torch
import pytest
import torch
import torch.nn.functional as F
from hone.torch._source import _seconds
from torch import nn
from torch_models import expect_plans, expect_same, optimize, winner  # noqa: F401


def norm(kind, channels, **options):
    layer = kind(channels, **options)
    for tensor in [layer.running_mean, layer.running_var, *layer.parameters()]:
        tensor.data.uniform_(0.5, 2)
    return layer


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1, bias=False), norm(nn.BatchNorm2d, 8))
        self.side = nn.Sequential(nn.Conv2d(3, 8, 1, 2), norm(nn.BatchNorm2d, 8, affine=False))
        self.head = nn.Linear(8 * 5 * 4, 6)

    def forward(self, x):
        y = self.main(x)
        y += self.side(x)
        y = F.relu6(y, inplace=True)
        return {"map": y, "logits": self.head(y.view(len(y), -1))}


def test_a_block_is_fused_and_keeps_its_outputs():
    model = Block()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    fast = optimize(model, torch.randn(2, 3, 9, 8))
    assert [(layer.name, layer.part, layer.left_because) for layer in fast.layers] == [
        ("main.0", 0, ""),
        ("side.0", 0, ""),
        ("head", 0, ""),
    ]
    assert fast.layers[1].best.workload.endswith("epilogue=bias+add+relu6")
    x = torch.randn(2, 3, 9, 8)
    expect_plans(1, fast.eval(), model, x)
    assert fast(x=x)["map"].is_contiguous()
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    with torch.profiler.profile() as profile:
        fast(x)
    assert not [e.name for e in profile.events() if "conv" in e.name or "norm" in e.name]


@pytest.mark.parametrize(
    ("layers", "shape", "ending"),
    [
        ([nn.Conv1d(4, 6, 4, padding="same", dilation=3), nn.GELU()], (1, 4, 19), "bias+gelu"),
        ([nn.Conv3d(2, 4, (1, 2, 3), groups=2), nn.GELU("tanh")], (1, 2, 3, 4, 5), "=bias"),
        ([nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), nn.SiLU()], (1, 2, 4, 4), "silu"),
        ([nn.Conv2d(2, 2, 1, bias=False), nn.Hardtanh(1e-10, 6)], (1, 2, 1, 1), "filter=1x1"),
        ([nn.Conv2d(2, 2, 1, bias=False), nn.Hardtanh(0, 1)], (1, 2, 1, 1), "filter=1x1"),
        (
            [nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), norm(nn.BatchNorm2d, 6), nn.Sigmoid()],
            (1, 4, 3, 4),
            "bias+sigmoid",
        ),
        ([nn.Linear(5, 3), norm(nn.BatchNorm1d, 3), nn.Hardswish()], (4, 5), "bias+hardswish"),
        # This norm is along another axis than the outputs.
        ([nn.Linear(5, 3), norm(nn.BatchNorm1d, 3), nn.ReLU()], (2, 3, 5), "=bias"),
        ([nn.utils.parametrizations.weight_norm(nn.Linear(5, 3)), nn.ReLU()], (5,), "bias+relu"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_each_kind_of_layer(layers, shape, ending):
    model = nn.Sequential(*layers)
    fast = optimize(model, torch.randn(shape))
    assert fast.layers[0].left_because == ""
    assert fast.layers[0].best.workload.endswith(ending)
    expect_same(fast, model, torch.randn(shape))


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 1)

    def forward(self, x, weights):
        a, b, c, d = (self.conv(x * factor) for factor in (1, 2, 3, 4))
        dynamic = F.conv2d(x, weights)
        return a.relu() * a, b + b, c + x[:, :1], torch.add(d, x, alpha=2), dynamic, self.conv(x[0])


def test_what_cannot_be_fused_is_not():
    model = Awkward()
    fast = optimize(model, torch.randn(1, 2, 3, 3), torch.randn(2, 2, 1, 1))
    assert "weights=dynamic" in fast.layers[4].best.workload
    assert "no batch axis" in fast.layers[5].left_because
    expect_same(fast, model, torch.randn(1, 2, 3, 3), torch.randn(2, 2, 1, 1))


def test_half_precision_runs_and_double_is_left():
    for dtype, left in [(torch.bfloat16, False), (torch.float16, False), (torch.float64, True)]:
        model, x = nn.Linear(8, 4).to(dtype), torch.randn(3, 8, dtype=dtype)
        fast = optimize(model, x)
        assert bool(fast.layers[0].left_because) == left
        expect_same(fast, model, x, atol=2e-2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_norm_is_not_folded_into_weights_of_16_bits(dtype):
    model = nn.Sequential(nn.Linear(8, 4, bias=False), norm(nn.BatchNorm1d, 4)).to(dtype)
    # Each row sums to zero, so a constant input gives only the norm's shift. Rounded ones do not.
    model[0].weight.data[:] = torch.tensor([3, 5, 7, -15, 11, 13, -1, -23])
    fast = optimize(model, torch.randn(3, 8, dtype=dtype))
    assert (fast.layers[0].left_because, "bias" in fast.layers[0].best.workload) == ("", False)
    expect_same(fast, model, torch.full((3, 8), 512, dtype=dtype), atol=0)


@pytest.mark.parametrize(("weight", "gain"), [(1e30, 1e20), (1e-25, 1e-22)])
def test_a_norm_is_not_folded_beyond_the_range_of_the_type(weight, gain):
    model = nn.Sequential(nn.Linear(8, 4, bias=False), nn.BatchNorm1d(4))
    model[0].weight.data.fill_(weight)
    model[1].weight.data.fill_(gain)
    fast = optimize(model, torch.zeros(3, 8))
    assert (fast.layers[0].left_because, "bias" in fast.layers[0].best.workload) == ("", False)
    expect_same(fast, model, torch.full((3, 8), 1 / weight), atol=0)


def test_a_layer_whose_weights_are_not_finite_stays():
    model, x = nn.Sequential(nn.Linear(8, 4), nn.Sigmoid()), torch.randn(3, 8)
    model[0].weight.data[1, 2] = torch.inf
    fast = optimize(model, x)
    assert "not all finite" in fast.layers[0].left_because
    assert torch.equal(fast(x), model(x))


def test_a_layer_that_pytorch_wins_stays(winner):  # noqa: F811
    winner.reverse()
    model, x = nn.Sequential(nn.Linear(8, 4), nn.ReLU()), torch.randn(3, 8)
    fast = optimize(model, x)
    assert fast.layers[0].left_because == "PyTorch is faster"
    assert torch.equal(fast(x), model(x))


def test_other_calls_go_to_the_original():
    model = nn.Linear(8, 4)
    fast = optimize(model, torch.randn(3, 8))
    with pytest.warns(UserWarning, match="original model runs"):
        expect_same(fast, model, torch.randn(2, 5, 8))
    with pytest.warns(UserWarning, match="original model runs"):
        assert fast(torch.randn(3, 8, requires_grad=True)).requires_grad


def test_a_model_that_cannot_be_optimised_says_why():
    with pytest.raises(hone.BadInputError, match="training mode"):
        hone.torch.optimize(nn.Linear(2, 2), torch.ones(2))
    with pytest.raises(hone.BadInputError, match="fails on the example"):
        optimize(nn.Linear(2, 2), torch.ones(3))
    with pytest.raises(hone.BadInputError, match="max-error=2"):
        optimize(nn.Linear(2, 2), torch.ones(2), max_error=2)


def test_a_time_has_the_units_of_the_command():
    given = [0, 1.5, "500ms", "90s", "2m", "5min", "1h", "1d"]
    assert list(map(_seconds, given)) == [0, 1.5, 0.5, 90, 120, 300, 3600, 86400]
    for time in ("2 weeks", "m", "inf", -1):
        with pytest.raises(hone.BadInputError, match="not a duration"):
            optimize(nn.Linear(2, 2), torch.ones(2), time=time)


def test_plain_sums_reach_the_kernels():
    model, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(1, 64, 56, 56)
    fast = optimize(model, x, plain_sums=True)
    assert fast.layers[0].best.family not in ("winograd", "strassen", "fast_dot")
    expect_same(fast, model, x)


def test_a_client_tunes_once(capfd):
    client = hone.Client(verbose=True)
    for is_first in (True, False):
        fast = optimize(nn.Linear(8, 4), torch.randn(3, 8), source=client, trials=1)
        assert (fast.layers[0].best.match, fast.layers[0].best.cache) == ("exact", "cold")
        assert ("tuning for" in capfd.readouterr().err) == is_first


def test_a_kernel_takes_torch_tensors_as_they_are():
    weights, x = nn.Parameter(torch.randn(4, 2)), torch.randn(5, 4)
    layer = hone.Snapshot().load("gemm m=3 n=2 k=4").pack(weights)
    whole = torch.zeros(4, 2)
    layer(x[2:], out=whole[1:])
    torch.testing.assert_close(whole, torch.cat([torch.zeros(1, 2), x[2:] @ weights]))
    assert torch.equal(layer(x[2:]), whole[1:])
