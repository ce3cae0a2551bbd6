"""Sizes that are chosen at each call, for one kernel and for whole models."""

from concurrent.futures import ThreadPoolExecutor

import hone
import numpy as np
import pytest
from onnx_models import expect_agreement, load, normal, save


def test_a_layer_takes_its_sizes_from_its_inputs():
    weights = normal(4, 9, 5)
    layer = hone.Snapshot().load("gemm m=1:30 n=5 k=9 batch=1:4").pack(weights)
    for batch, rows in [(1, 1), (4, 30), (2, 13)]:
        x = normal(batch, rows, 9)
        np.testing.assert_allclose(layer(x), x @ weights[:batch], atol=1e-5, strict=True)
    with pytest.raises(hone.BadInputError, match="m=31 is outside its range of 1:30"):
        layer(normal(1, 31, 9))
    with pytest.raises(hone.BadInputError, match="output has the shape 2x12x5"):
        layer(normal(2, 13, 9), out=normal(2, 12, 5))


def test_strided_convolutions_and_means_follow_the_length():
    save(
        """(float[batch,2,length] x) => (float[batch,8,frames] y, float[batch,8] last) {
            a = Conv<strides=[5]>(x, first) n = InstanceNormalization(a, gain, gain) r = Relu(n)
            b = Conv<strides=[2], pads=[1,1]>(r, second) y = Conv<pads=[2,2], group=8>(b, each)
            last = Gather<axis=2>(y, end) }""",
        first=normal(8, 2, 10),
        gain=normal(8),
        second=normal(8, 8, 3),
        each=normal(8, 1, 5),
        end=-1,
    )
    model = load(dim={"length": (20, 900), "batch": (1, 2)})
    for batch, length in [(1, 20), (2, 900), (2, 24), (1, 25), (2, 437), (1, 899)]:
        expect_agreement(model, {"x": normal(batch, 2, length)}, 1e-4)
    with pytest.raises(hone.BadInputError, match="length=19 is outside its range of 20:900"):
        model(normal(1, 2, 19))


def test_a_mask_that_is_made_from_the_length_is_cut_from_the_largest():
    save(
        """(float[1,length,8] x) => (float[1,length,8] y) {
            size = Shape<start=1, end=2>(x) square = Concat<axis=0>(size, size)
            full = Expand(none, square) mask = Trilu<upper=1>(full, one)
            t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t) s = Add(p, mask) w = Softmax(s)
            y = MatMul(w, x) }""",
        none=-1e9,
        one=1,
    )
    model = load(dim={"length": (1, 50)})
    for length in (1, 2, 19, 50):
        expect_agreement(model, {"x": normal(1, length, 8)})


IMAGES = """(float[batch,3,height,width] x) => (float[batch,4,rows,columns] y) {
    a = Conv<pads=[1,1,1,1]>(x, w) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a) }"""


def test_a_batch_of_images_is_a_range_but_their_size_is_not():
    save(IMAGES, w=normal(4, 3, 3, 3))
    model = load(dim={"batch": (1, 5), "height": 6, "width": 8})
    for batch in (1, 2, 5):
        expect_agreement(model, {"x": normal(batch, 3, 6, 8)})
    with pytest.raises(hone.BadInputError, match="no formula in the ranges for axis 2 of 'y'"):
        load(dim={"height": (4, 40), "width": 8})
    save("(float[1,3,height,8] x) => (float y) { y = Conv(x, w) }", w=normal(4, 3, 3, 3))
    with pytest.raises(hone.BadInputError, match=r"the node '.*' cannot run on a range"):
        load(dim={"height": (4, 40)})


def test_other_sizes_are_planned_on_first_sight():
    save(IMAGES, w=normal(4, 3, 3, 3))
    model = load(plans=1)
    assert model.inputs[0].shape == (-1, 3, -1, -1)
    feeds = [{"x": normal(*shape)} for shape in [(1, 3, 6, 8), (2, 3, 5, 4)] * 3]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda own: expect_agreement(model, own), feeds))
    with pytest.raises(hone.BadInputError, match="x has the shape 1x2x6x8, but must be -1x3x-1x-1"):
        model(normal(1, 2, 6, 8))


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("y = Slice(x, zero, twenty, one)", "does not follow from its 2x20x3"),
        ("s = Squeeze(x) y = Transpose(s)", "begin the range higher"),
        (
            "n = Size(x) f = Cast<to=1>(n) r = Sqrt(f) y = Mul(x, r)",
            "differ in more than can be a range",
        ),
        ("y = Slice(x, last, before, one, last)", "changes with the sizes"),
    ],
)
def test_a_model_that_changes_in_other_ways_is_refused(nodes, reason):
    save(
        f"(float[2,length,3] x) => (float y) {{ {nodes} }}",
        zero=[0],
        twenty=[20],
        one=[1],
        last=[-1],
        before=[-1000],
    )
    with pytest.raises(hone.BadInputError, match=reason):
        load(dim={"length": (1, 60)})
