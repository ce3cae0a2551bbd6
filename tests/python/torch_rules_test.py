"""Each ATen operator that Hone has a rule for gives PyTorch's values, inside a plan."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_models import Of, expect_plans, optimize, winner  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error:hone.torch")
LOWER = torch.ones(6, 6, dtype=torch.bool).tril()

# Each takes a tensor of [2, 4, 6, 6].
CASES = {
    "activations": lambda x: (
        [
            function(x)
            for function in (
                F.relu,
                F.relu6,
                F.silu,
                F.gelu,
                F.mish,
                F.hardswish,
                F.hardsigmoid,
                F.elu,
                F.leaky_relu,
                F.hardtanh,
                torch.tanh,
                torch.sigmoid,
            )
        ]
        + [F.gelu(x, approximate="tanh"), x.clamp(min=0.1), x.clamp_max(0.2)]
    ),
    "functions": lambda x: [
        x.exp(),
        x.abs().add(1).log(),
        x.abs().sqrt(),
        (x.square() + 1).rsqrt(),
        x.erf(),
        x.sin(),
        x.cos(),
        (x.abs() + 1).reciprocal(),
        -x,
        x**3,
    ],
    "arithmetic": lambda x: [
        1 - x,
        x - x[0],
        torch.add(x, x[:, :1], alpha=3),
        torch.rsub(x, x[0], alpha=2),
        x / 3,
        x * x[..., :1],
        x.maximum(x[1]),
        x.minimum(x[0]),
    ],
    "logic": lambda x: [
        torch.where((x > 0) & ~(x >= 1) | (x[0] < x[1]), x, 2.0),
        x.masked_fill(torch.logical_xor(x <= 0, LOWER), -3),
        (x != 0).long() * 2 + 0.5,
        (x == x[0]).to(torch.float16),
        x.tril(1),
        x.triu(),
    ],
    "reductions": lambda x: [
        x.mean((2, 3)),
        x.sum(-1, keepdim=True),
        x.mean(),
        x.amax(1),
        x.amin((0, 1)),
        x.softmax(1),
        x.log_softmax(-1),
        (x > 0).sum(0),
    ],
    "norms": lambda x: [
        F.layer_norm(x, (6, 6)),
        F.rms_norm(x, (6,)),
        F.group_norm(x, 2),
        F.instance_norm(x),
        F.batch_norm(x, torch.ones(4), torch.full((4,), 2.0)),
    ],
    "windows": lambda x: [
        F.max_pool2d(x, 3, 2, 1),
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.max_pool1d(x[0], 2),
        F.avg_pool2d(x, 3, 1, 1),
        F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, 1),
        F.adaptive_avg_pool2d(x, (2, 3)),
        F.interpolate(x, scale_factor=2),
        F.interpolate(x, (12, 18), mode="bilinear"),
        F.interpolate(x[0], scale_factor=3, mode="linear", align_corners=True),
        F.pad(x, (1, 2, 0, 1), value=2),
        F.pad(x, (2, 1, 1, 0), "reflect"),
        F.pad(x, (1, 1, 2, 0), "replicate"),
    ],
    "movement": lambda x: [
        each + 1
        for each in (
            x.permute(0, 2, -1, 1).flatten(1),
            x[0, 0].t().unsqueeze(0).expand(3, -1, -1),
            x[:, 1:, ::2, -4:-1],
            x[:, -1].unflatten(1, (2, 3)).transpose(-1, 1),
            *x.split([1, 3], 1),
            *x.chunk(4, -1),
            *x.unbind(0),
            torch.cat([x, x[:, :1] > 0], 1),
            torch.stack([x, -x], -1),
            x.repeat(1, 2, 1, 1),
            x.index_select(1, torch.tensor([3, 0])),
            x.gather(3, LOWER.long().expand(2, 4, 6, 6)),
            torch.ones_like(x) + torch.full_like(x, 3) + x.new_zeros(6),
        )
    ],
    "products": lambda x: [
        x @ x.transpose(2, 3),
        torch.bmm(x[0], x[1]),
        torch.addmm(x[0, 0, 0], x[0, 1], x[0, 2]),
        F.linear(x, x[0, 0]),
        F.scaled_dot_product_attention(x, x, -x, is_causal=True) + 1,
        F.scaled_dot_product_attention(x, x, x, LOWER.triu(1) | LOWER.tril(-1), scale=0.2) + 1,
        F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], x[0, 0], enable_gqa=True) + 1,
    ],
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_rule_gives_pytorchs_values(case):
    model = Of(lambda self, x: case(self.linear(x)), linear=nn.Linear(6, 6))
    fast = optimize(model, torch.randn(2, 4, 6, 6))
    assert not fast._server._programs[0]._found.refusals
    expect_plans(1, fast, model, torch.randn(2, 4, 6, 6))
    with torch.profiler.profile() as profile, torch.no_grad():
        fast(torch.randn(2, 4, 6, 6))
    assert "aten::linear" not in {event.name for event in profile.events()}


def test_an_index_that_pytorch_refuses_is_still_refused():
    model = nn.Sequential(nn.Embedding(5, 8), nn.Linear(8, 4))
    fast = optimize(model, torch.tensor([0, 4]))
    expect_plans(1, fast, model, torch.tensor([3, 1]))
    for index in (-1, 5):
        with pytest.warns(UserWarning, match="index"), pytest.raises(IndexError):
            fast(torch.tensor([0, index]))


def test_what_has_no_rule_runs_between_two_plans():
    model = Of(
        lambda self, x: self.b(self.a(x).sort().values + x), a=nn.Linear(8, 8), b=nn.Linear(8, 4)
    )
    fast = optimize(model, torch.randn(3, 8))
    assert [(layer.name, layer.part) for layer in fast.layers] == [("a", 0), ("b", 1)]
    expect_plans(2, fast, model, torch.randn(3, 8))


def test_results_keep_their_strides_and_what_they_share():
    model = Of(
        lambda self, x: (y := self.conv(x), y[0].transpose(0, 1), x[:, 1]), conv=nn.Conv2d(2, 3, 1)
    )
    x = torch.randn(2, 2, 4, 5).contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        ours, theirs = optimize(model, x)(x), model(x)
    torch.testing.assert_close(ours, theirs, check_stride=True)
    assert (ours[1].data_ptr(), ours[2].data_ptr()) == (ours[0].data_ptr(), theirs[2].data_ptr())
