"""The rules for operators that rearrange, pick or make up values."""

from typing import Any

import torch

from ._rules import Site, aten, require, rule
from ._writer import Writer, formula_of, shape_of, traced

_RESHAPES = (
    "view",
    "_unsafe_view",
    "reshape",
    "view_as",
    "reshape_as",
    "flatten",
    "unflatten",
    "squeeze",
    "unsqueeze",
)
_SPLITS = ("split", "split_with_sizes", "chunk", "unbind")
# The result of each of these may share memory with its input.
VIEWS = (
    *_RESHAPES,
    *_SPLITS,
    "permute",
    "transpose",
    "t",
    "expand",
    "expand_as",
    "slice",
    "select",
    "alias",
    "detach",
    "contiguous",
    "to",
)
_BEYOND = 2**31 - 1  # No axis is this long.


@rule("clone", "contiguous", "alias", "detach", "lift_fresh_copy")
def _same(writer: Writer, site: Site) -> str:
    return writer.name(site.x)


@rule("dropout", "feature_dropout")
def _dropout(writer: Writer, site: Site) -> str:
    require(not site["train"], "it draws random numbers")
    return writer.name(site.x)


@rule(*_RESHAPES)
def _reshape(writer: Writer, site: Site) -> str:
    require(traced(site.x).dtype == site.dtype, "it takes its bytes for another type")
    return writer.reshaped(site.x, site.shape)


@rule("permute", "transpose", "t")
def _transpose(writer: Writer, site: Site) -> str:
    order = list(range(len(site.shape)))
    if len(order) < 2:
        return writer.name(site.x)
    if site.operator is aten.permute:
        order = [axis % len(order) for axis in site["dims"]]
    else:
        one, other = (0, 1) if site.operator is aten.t else (site.axis("dim0"), site.axis("dim1"))
        order[one], order[other] = other, one
    return writer.op("Transpose", site.x, perm=order)


@rule("expand", "expand_as")
def _expand(writer: Writer, site: Site) -> str:
    return writer.op("Expand", site.x, writer.sizes(site.shape))


@rule("repeat")
def _repeat(writer: Writer, site: Site) -> str:
    require(len(site["repeats"]) == traced(site.x).dim(), "it adds axes")
    return writer.op("Tile", site.x, writer.sizes(site["repeats"]))


def _sliced(writer: Writer, site: Site, start: Any, end: Any, step: Any = 1) -> str:
    ends = (min(each, _BEYOND) if isinstance(each, int) else each for each in (start, end))
    return writer.op(
        "Slice", site.x, *(writer.sizes([each]) for each in (*ends, site.axis(), step))
    )


@rule("slice")
def _slice(writer: Writer, site: Site) -> str:
    end = _BEYOND if site["end"] is None else site["end"]
    return _sliced(writer, site, site["start"] or 0, end, site.number("step"))


@rule("select")
def _select(writer: Writer, site: Site) -> str:
    index = formula_of(site["index"])
    require(isinstance(index, int), "its index is not a constant")
    return writer.reshaped(_sliced(writer, site, index, index + 1 or _BEYOND), site.shape)


@rule(*_SPLITS)
def _split(writer: Writer, site: Site) -> str:
    if site.operator is aten.unbind:
        return writer.reshaped(_sliced(writer, site, site.index, site.index + 1), site.shape)
    start = sum(shape_of(piece)[site.axis()] for piece in site.results[: site.index])
    return _sliced(writer, site, start, start + site.shape[site.axis()])


@rule("cat", "concat", "stack")
def _concatenate(writer: Writer, site: Site) -> str:
    axis = site["dim"] % len(site.shape)
    pieces = [writer.typed(each, site.dtype) for each in site.x if 0 not in shape_of(each)]
    if site.operator is aten.stack:
        pieces = [writer.op("Unsqueeze", each, writer.sizes([axis])) for each in pieces]
    return writer.op("Concat", *pieces, axis=axis)


@rule("pad", "constant_pad_nd")
def _pad(writer: Writer, site: Site) -> str:
    modes = {None: "constant", "constant": "constant", "reflect": "reflect", "replicate": "edge"}
    sizes = site.each_axis("pad", 1)
    require(site["mode"] in modes and min(sizes, default=0) >= 0, "it wraps round, or crops")
    sizes += [0] * (2 * len(site.shape) - len(sizes))
    pads = writer.sizes(sizes[-2::-2] + sizes[::-2])
    fill = writer.tensor(site.number("value") or 0, site.dtype)
    return writer.op("Pad", site.x, pads, fill, mode=modes[site["mode"]])


@rule("embedding", "index_select", "gather")
def _gather(writer: Writer, site: Site) -> str:
    given = site["indices"] or site["index"]
    dtype = traced(given).dtype
    require(site.operator is aten.embedding or traced(given).dim() > 0, "its index has no axes")
    # ONNX would count a negative index from the end, where PyTorch refuses it.
    is_negative = writer.op("Less", given, writer.tensor(0, dtype))
    indices = writer.op("Where", is_negative, writer.tensor(_BEYOND, dtype), given)
    kind = "GatherElements" if site.operator is aten.gather else "Gather"
    return writer.op(
        kind, site.x, indices, axis=0 if site.operator is aten.embedding else site.axis()
    )


@rule("arange")
def _arange(writer: Writer, site: Site) -> str:
    ends = (site["start"] or 0, site["end"], site["step"] or 1)
    require(not any(isinstance(each, float) for each in ends), "it counts in floats")
    numbers = writer.op("Range", *(writer.typed(each, torch.int64) for each in ends))
    return writer.cast(numbers, site.dtype)


@rule(
    *(
        form.format(kind)
        for kind in ("zeros", "ones", "full")
        for form in ("{}", "{}_like", "new_{}")
    )
)
def _filled(writer: Writer, site: Site) -> str:
    fill = int("ones" in str(site.operator)) if site["fill_value"] is None else site["fill_value"]
    return writer.op("Expand", writer.typed(fill, site.dtype), writer.sizes(site.shape))


@rule("tril", "triu")
def _triangle(writer: Writer, site: Site) -> str:
    diagonal = writer.typed(site["diagonal"], torch.int64)
    return writer.op("Trilu", site.x, diagonal, upper=int(site.operator is aten.triu))
