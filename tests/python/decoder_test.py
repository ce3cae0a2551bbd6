"""Rotary embeddings and attention over a cache, against ONNX Runtime."""

import hone
import numpy as np
import onnx
import pytest
from onnx_models import expect_agreement, load, normal, operators, save

ANGLES = normal(40, 4)
TABLES = {"cos": np.cos(ANGLES), "sin": np.sin(ANGLES)}
ROTARY = "com.microsoft.RotaryEmbedding"


@pytest.mark.parametrize(
    ("node", "shape", "positions"),
    [
        ("RotaryEmbedding<num_heads=3>(x, cos, sin, p)", (2, 3, 24), [[0, 1, 2], [9, 30, 4]]),
        ("RotaryEmbedding<interleaved=1>(x, cos, sin, p)", (1, 3, 2, 8), [[7, 8]]),
        (f"{ROTARY}(x, p, cos, sin)", (2, 3, 24), [5]),
        (f"{ROTARY}<num_heads=2, rotary_embedding_dim=8>(x, p, cos, sin)", (1, 2, 24), [[3, 1]]),
    ],
)
def test_rotary_embeddings(node, shape, positions):
    given = f"float{list(shape)} x, int64{list(np.shape(positions))} p"
    save(f"({given}) => (float{list(shape)} y) {{ y = {node} }}", opset=23, **TABLES)
    expect_agreement(load(), {"x": normal(*shape), "p": np.array(positions)})


def save_decoder(attributes, total="Cast<to=6>(length)"):
    """The lengths come from the mask, as in the models that ONNX Runtime's builder writes."""
    save(
        f"""(float[batch,tokens,32] q, float[batch,tokens,16] k, float[batch,tokens,16] v,
             float[batch,2,past,8] pk, float[batch,2,past,8] pv, int64[batch,all] mask) =>
            (float[batch,tokens,32] y, float[batch,2,keys,8] nk, float[batch,2,keys,8] nv) {{
            sums = ReduceSum<keepdims=0>(mask, axes) less = Sub(sums, one) last = Cast<to=6>(less)
            shape = Shape(mask) length = Gather(shape, one) most = ReduceMax<keepdims=0>(last)
            total = {total}
            y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2,
                {attributes}>(q, k, v, pk, pv, last, total) }}""",
        axes=[1],
        one=1,
    )


def step(tokens, past, lengths):
    batch = len(lengths)
    feeds = {name: normal(batch, tokens, 32 if name == "q" else 16) for name in "qkv"}
    feeds |= {name: normal(batch, 2, past, 8) for name in ("pk", "pv")}
    return feeds | {"mask": (np.arange(max(lengths)) < np.c_[lengths]).astype(np.int64)}


@pytest.mark.parametrize("attributes", ["scale=0.3", "local_window_size=3, softcap=2.0"])
@pytest.mark.parametrize(
    ("tokens", "past", "lengths"), [(1, 6, [7, 4]), (3, 5, [8]), (1, 12, [5, 2]), (4, 9, [4])]
)
def test_each_sequence_has_its_own_length_in_the_cache(attributes, tokens, past, lengths):
    save_decoder(attributes)
    model = load(dim={"batch": len(lengths), "tokens": tokens, "past": past, "all": max(lengths)})
    assert operators(model).count("attention") == 1
    expect_agreement(model, step(tokens, past, lengths))


def test_a_size_may_be_the_sum_of_two_ranges():
    save_decoder("scale=0.3")
    ranges = {"batch": 1, "tokens": (1, 9), "past": (1, 30)}
    model = load(dim=ranges | {"all": "past+tokens"})
    for tokens, past in ((1, 1), (1, 30), (9, 4), (9, 30)):
        expect_agreement(model, step(tokens, past, [past + tokens]))
    with pytest.raises(hone.BadInputError, match="mask"):
        model.run(step(2, 5, [8]))
    with pytest.raises(hone.BadInputError, match="no sum of numbers and of sizes"):
        load(dim=ranges | {"all": "past+token"})


def test_a_size_that_the_model_names_as_a_sum_follows_its_terms():
    save(
        "(float[past] x, float[more] z) => (float y) { a = Concat<axis=0>(x, c) y = Add(a, z) }",
        c=normal(1),
    )
    model = onnx.load("net.onnx")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    onnx.save(model, "net.onnx")
    expect_agreement(load(dim={"past": (1, 20)}), {"x": normal(7), "z": normal(8)})


def test_one_plan_decodes_at_every_length_of_the_past():
    save(
        """(float[1,1,128] x, float[1,2,past,16] pk, float[1,2,past,16] pv, int32[1] last) =>
           (float[1,1,64] y, float[1,2,keys,16] nk, float[1,2,keys,16] nv) {
            shape = Shape(pk) length = Gather(shape, two) more = Add(length, one)
            total = Cast<to=6>(more)
            y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
                x, , , pk, pv, last, total, cos, sin) }""",
        one=1,
        two=2,
        cos=np.tile(TABLES["cos"], 2),
        sin=np.tile(TABLES["sin"], 2),
    )
    model = load(dim={"past": (1, 39)})
    for past in (1, 2, 17, 39):
        cache = {name: normal(1, 2, past, 16) for name in ("pk", "pv")}
        expect_agreement(model, {"x": normal(1, 1, 128), **cache, "last": np.int32([past])})


def test_a_total_length_that_comes_from_the_data_is_refused():
    save_decoder("scale=0.3", total="Identity(most)")
    with pytest.raises(hone.BadInputError, match="total_sequence_length sets a shape"):
        load(dim={"tokens": 1, "past": 4, "all": 5})
