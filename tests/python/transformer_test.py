"""Attention, fused operators and quantised products, against ONNX Runtime."""

import hone
import numpy as np
import onnx
import pytest
from onnx_models import RANDOM, expect_agreement, load, normal, operators, save

LEAST = float(np.finfo(np.float32).min)
HEADS = "float[2,4,5,8] q, float[2,4,7,8] k, float[2,4,7,8] v"


def heads(**more):
    return {"q": normal(2, 4, 5, 8), "k": normal(2, 4, 7, 8), "v": normal(2, 4, 7, 8), **more}


def marks(*shape):
    """The last row has no key at all."""
    values = RANDOM.random(shape) < 0.7
    values.reshape(-1, shape[-1])[-1] = False
    return values


@pytest.mark.parametrize(
    ("masking", "words"),
    [
        ("s = Div(p, root) w = Softmax(s)", "empty=nan"),
        ("a = Where(m, zero, least) d = Mul(p, half) s = Add(a, d) w = Softmax(s)", "mask=float"),
        ("a = Where(m, zero, least) d = Add(p, bias) s = Add(d, a) w = Softmax(s)", "axes=bhq"),
        ("s = Where(m, p, least) w = Softmax(s)", "mask=bool fill=-3.4028235e+38"),
        ("n = Not(m) s = Where(n, none, p) w = Softmax(s)", "mask=inverse empty=nan"),
        ("s = Where(m, p, none) e = Softmax(s) n = IsNaN(e) w = Where(n, zero, e)", "mask=bool"),
    ],
)
def test_attention_that_is_spelt_out_is_one_step_with_the_same_empty_rows(masking, words):
    save(
        f"""({HEADS}, bool[2,1,5,7] m) => (float[2,4,5,8] y) {{
            t = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q, t) {masking} y = MatMul(w, v) }}""",
        root=8**0.5,
        half=0.5,
        bias=normal(4, 5, 7),
        zero=0.0,
        least=LEAST,
        none=-np.inf,
    )
    model = load()
    assert "gemm" not in operators(model)
    assert words in model.steps[-1].workload
    expect_agreement(model, heads(m=marks(2, 1, 5, 7)))


def test_scores_are_capped_before_they_are_masked():
    """Older releases of ONNX Runtime take the other order."""
    save(
        f"""({HEADS}, float[5,7] m) => (float[2,4,5,8] y) {{
            y = Attention<scale=0.5, softcap=2.0>(q, k, v, m) }}""",
        opset=23,
    )
    feeds = heads(m=3 * normal(5, 7))
    weights = np.exp(2 * np.tanh(feeds["q"] @ feeds["k"].swapaxes(2, 3) / 4) + feeds["m"])
    expected = weights / weights.sum(-1, keepdims=True) @ feeds["v"]
    np.testing.assert_allclose(load().run(feeds)["y"], expected, rtol=0, atol=1e-5)


def test_repeated_keys_and_values_are_grouped_heads():
    save(
        """(float[2,4,5,8] q, float[2,2,1,7,8] k, float[2,2,1,7,8] v) => (float[2,4,5,8] y) {
            ke = Expand(k, wide) ve = Expand(v, wide) ka = Reshape(ke, all) va = Reshape(ve, all)
            t = Transpose<perm=[0,1,3,2]>(ka) p = MatMul(q, t)
            w = Softmax(p) y = MatMul(w, va) }""",
        wide=[2, 2, 2, 7, 8],
        all=[2, 4, 7, 8],
    )
    model = load()
    assert operators(model) == ["attention"]
    assert "heads=4 kv_heads=2" in model.steps[0].workload
    expect_agreement(model, heads(k=normal(2, 2, 1, 7, 8), v=normal(2, 2, 1, 7, 8)))


@pytest.mark.parametrize("attributes", ["is_causal=1", "scale=0.2"])
def test_the_standard_attention_takes_a_cache_and_a_mask(attributes):
    save(
        f"""(float[2,3,32] q, float[2,3,16] k, float[2,3,16] v, float[3,9] m, float[2,2,6,8] pk,
             float[2,2,6,8] pv) => (float[2,3,32] y, float[2,2,9,8] nk, float[2,2,9,8] nv) {{
            y, nk, nv = Attention<q_num_heads=4, kv_num_heads=2, {attributes}>(
                q, k, v, m, pk, pv) }}""",
        opset=23,
    )
    feeds = {"q": normal(2, 3, 32), "k": normal(2, 3, 16), "v": normal(2, 3, 16), "m": normal(3, 9)}
    expect_agreement(load(), feeds | {"pk": normal(2, 2, 6, 8), "pv": normal(2, 2, 6, 8)})


def test_a_fused_encoder_has_all_its_layers_and_takes_any_length():
    save(
        """(int32[batch,length] ids, int32[batch,length] mask) => (float[batch,length,16] y) {
            x, ends = com.microsoft.EmbedLayerNormalization(
                ids, , words, places, , gain, shift, mask)
            a = com.microsoft.Attention<num_heads=2>(x, qkv, three, ends)
            p = MatMul(a, square)
            h = com.microsoft.SkipLayerNormalization(p, x, gain, shift, shift)
            u = com.microsoft.FusedMatMul<alpha=0.5>(h, square)
            g = com.microsoft.BiasGelu(u, shift)
            f = com.microsoft.FastGelu(g, shift)
            y = com.microsoft.MultiHeadAttention<num_heads=4, unidirectional=1>(
                f, g, h, three, mask) }""",
        words=normal(50, 16),
        places=normal(40, 16),
        gain=normal(16),
        shift=normal(16),
        qkv=normal(16, 48, scale=0.3),
        three=normal(48),
        square=normal(16, 16, scale=0.3),
    )
    dim = {"batch": (1, 3), "length": (1, 40)}
    listed = [each.workload for each in hone.Client().workloads("net.onnx", dim=dim)]
    assert [text.split()[0] for text in listed] == [
        "gemm",
        "attention",
        "gemm",
        "gemm",
        "attention",
    ]
    assert listed[2] == "gemm m=1:120 n=16 k=16 epilogue=bias+add"
    assert listed[3].endswith("epilogue=bias+gelu")
    model = load(dim=dim)
    for batch, length in [(1, 1), (3, 40), (2, 17), (3, 1), (1, 33)]:
        ends = RANDOM.integers(1, length + 1, (batch, 1))
        ids = RANDOM.integers(0, 50, (batch, length), np.int32)
        expect_agreement(model, {"ids": ids, "mask": (np.arange(length) < ends).astype(np.int32)})


@pytest.mark.parametrize(
    ("bits", "zeros", "level"),
    [(4, "", 0), (4, "packed", 4), (4, "floats", 0), (8, "packed", 0), (4, "", 4)],
)
def test_matmul_n_bits_rounds_its_inputs_only_at_level_4(bits, zeros, level):
    save(
        f"""(float[2,3,96] x) => (float[2,3,20] y) {{
            p = com.microsoft.MatMulNBits<K=96, N=20, bits={bits}, block_size=32,
                accuracy_level={level}>(x, weights, scales{", " + zeros if zeros else ""})
            s = Add(p, bias) y = Relu(s) }}""",
        weights=RANDOM.integers(0, 256, (20, 3, 4 * bits), np.uint8),
        scales=normal(20, 3),
        packed=RANDOM.integers(0, 256, (20, 2 if bits == 4 else 3), np.uint8),
        floats=normal(20, 3) + 8,
        bias=normal(20),
    )
    model = load()
    (step,) = model.steps
    assert step.workload.endswith("epilogue=bias+relu")
    assert ("quant=dynamic" in step.workload) == (level == 4)
    expect_agreement(model, {"x": normal(2, 3, 96)})


@pytest.mark.parametrize(("kind", "low"), [("INT4", -8), ("UINT4", 0), ("INT8", -128)])
def test_weights_that_are_dequantised_in_blocks_stay_in_their_bits(kind, low):
    def whole(*shape):
        values = RANDOM.integers(low, low + (256 if kind == "INT8" else 16), shape)
        return onnx.helper.make_tensor("", getattr(onnx.TensorProto, kind), shape, values.flatten())

    save(
        """(float[3,41] x) => (float[3,7] y) {
            w = DequantizeLinear<axis=0, block_size=16>(weights, scales, zeros)
            y = MatMul(x, w) }""",
        weights=whole(41, 7),
        scales=normal(3, 7),
        zeros=whole(3, 7),
    )
    model = load()
    assert [step.workload for step in model.steps] == [
        f"gemm m=3 n=7 k=41 dtype=f32i{kind[-1]} block=16 zero_point=u8"
    ]
    expect_agreement(model, {"x": normal(3, 41)})


@pytest.mark.parametrize(
    "nodes",
    [
        """a, step, zero = DynamicQuantizeLinear(x) i = MatMulInteger(a, weights, zero, zeros)
           f = Cast<to=1>(i) both = Mul(step, scales) p = Mul(f, both) y = Add(bias, p)""",
        "y = com.microsoft.DynamicQuantizeMatMul(x, weights, scales, zeros, bias)",
    ],
)
def test_dynamic_quantisation_is_one_layer(nodes):
    save(
        f"(float[rows,50] x) => (float[rows,9] y) {{ {nodes} }}",
        weights=RANDOM.integers(0, 256, (50, 9), np.uint8),
        zeros=RANDOM.integers(100, 150, 9, np.uint8),
        scales=normal(9, scale=0.01),
        bias=normal(9),
    )
    model = load(dim={"rows": (1, 20)})
    assert [step.workload for step in model.steps] == [
        "gemm m=1:20 n=9 k=50 dtype=f32i8 quant=dynamic_tensor zero_point=u8 epilogue=bias"
    ]
    for x in (normal(1, 50), normal(13, 50) + 3, np.zeros((2, 50), np.float32)):
        expect_agreement(model, {"x": x})


def test_what_a_fused_operator_cannot_do_is_named():
    save(
        """(float[1,3,8] x) => (float[1,3,8] y) {
            y = com.microsoft.Attention<num_heads=2, do_rotary=1>(x, weights, bias) }""",
        weights=normal(8, 24),
        bias=normal(24),
    )
    with pytest.raises(hone.BadInputError, match=r"Attention .*do_rotary"):
        load()
