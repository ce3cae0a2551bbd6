"""The rules for products, norms, windows and reductions."""

from typing import Any

import torch

from ._rules import Site, aten, require, rule
from ._writer import Writer, shape_of, traced

LAYERS = (
    "linear",
    "addmm",
    "conv1d",
    "conv2d",
    "conv3d",
    "convolution",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
)
PRODUCTS = (*LAYERS, "mm", "bmm", "matmul", "scaled_dot_product_attention")


def _require_floats(site: Site, *others: Any) -> None:
    given = [traced(each).dtype for each in (site.x, *others) if each is not None]
    require(
        site.dtype.is_floating_point and set(given) == {site.dtype},
        "its tensors are not floats of one type",
    )


@rule(*(name for name in LAYERS if "conv" in name))
def _convolution(writer: Writer, site: Site) -> str:
    _require_floats(site, site["weight"], site["bias"])
    filters = shape_of(site["weight"])[2:]
    require(len(site.shape) == len(filters) + 2, "its input has no batch axis")
    dilations = site.each_axis("dilation", len(filters))
    if isinstance(site["padding"], str):
        is_same = site["padding"] == "same"
        totals = [
            (size - 1) * step * is_same for size, step in zip(filters, dilations, strict=True)
        ]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    else:
        pads = 2 * site.each_axis("padding", len(filters))
    attributes = {
        "strides": site.each_axis("stride", len(filters)),
        "dilations": dilations,
        "pads": pads,
    }
    kind = "Conv"
    if site["transposed"] or "transpose" in str(site.operator):
        kind = "ConvTranspose"
        attributes["output_padding"] = site.each_axis("output_padding", len(filters))
    return writer.op(kind, site.x, site["weight"], site["bias"], group=site["groups"], **attributes)


@rule("linear")
def _linear(writer: Writer, site: Site) -> str:
    _require_floats(site, site["weight"], site["bias"])
    require(traced(site["weight"]).dim() == 2, "its weights are no matrix")
    if len(site.shape) == 2:
        return writer.op("Gemm", site.x, site["weight"], site["bias"], transB=1)
    product = writer.op("MatMul", site.x, writer.op("Transpose", site["weight"], perm=[1, 0]))
    return product if site["bias"] is None else writer.op("Add", product, site["bias"])


@rule("addmm")
def _addmm(writer: Writer, site: Site) -> str:
    _require_floats(site, site["mat1"], site["mat2"])
    require(site["alpha"] == site["beta"] == 1, "it scales its terms")
    return writer.op("Gemm", site["mat1"], site["mat2"], site.x)


@rule("mm", "bmm", "matmul")
def _matmul(writer: Writer, site: Site) -> str:
    other = site["other"] or site["mat2"]
    _require_floats(site, other)
    return writer.op("MatMul", site.x, other)


@rule("scaled_dot_product_attention")
def _attention(writer: Writer, site: Site) -> str:
    _require_floats(site, site["key"], site["value"])
    require(site["dropout_p"] == 0, "it draws random numbers")
    query, key, value = (shape_of(site[name]) for name in ("query", "key", "value"))
    require(
        len(query) == len(key) == 4 and query[0] == key[0] and key[:3] == value[:3],
        "its operands are not [batch, heads, length, size]",
    )
    require(query[1] == key[1] or site["enable_gqa"], "it broadcasts its heads")
    mask = site["attn_mask"]
    if mask is not None:
        # ONNX pads a mask that is short of keys, where PyTorch repeats it.
        require(
            traced(mask).dim() >= 2 and shape_of(mask)[-1] == key[2],
            "it broadcasts its mask over the keys",
        )
    scale = {} if site["scale"] is None else {"scale": float(site.number("scale"))}
    return writer.op(
        "Attention",
        site.x,
        site["key"],
        site["value"],
        mask,
        is_causal=int(site["is_causal"]),
        **scale,
    )


def _or_filled(writer: Writer, site: Site, name: str, shape: Any, fill: float) -> Any:
    if site[name] is not None:
        return site[name]
    return writer.op("Expand", writer.tensor(fill, site.dtype), writer.sizes(shape))


@rule("batch_norm", "_native_batch_norm_legit_no_training")
def _batch_norm(writer: Writer, site: Site) -> str:
    _require_floats(site, site["weight"], site["running_mean"])
    require(site.index == 0 and not site["training"], "it is in training")
    weight = _or_filled(writer, site, "weight", site.shape[1:2], 1)
    bias = _or_filled(writer, site, "bias", site.shape[1:2], 0)
    inputs = [site.x, weight, bias, site["running_mean"], site["running_var"]]
    epsilon = float(site.number("eps"))
    if site.dtype == torch.float32:
        return writer.op("BatchNormalization", *inputs, epsilon=epsilon)
    # PyTorch computes it in float32. Folded, it would round weights of 16 bits a second time.
    wide = [writer.cast(each, torch.float32) for each in inputs]
    return writer.cast(writer.op("BatchNormalization", *wide, epsilon=epsilon), site.dtype)


@rule("layer_norm", "rms_norm")
def _layer_norm(writer: Writer, site: Site) -> str:
    _require_floats(site, site["weight"], site["bias"])
    rank = len(site["normalized_shape"])
    weight = _or_filled(writer, site, "weight", site.shape[-rank:], 1)
    require(site["eps"] is not None or site.dtype == torch.float32, "it leaves its eps open")
    epsilon = torch.finfo(site.dtype).eps if site["eps"] is None else float(site.number("eps"))
    kind = "RMSNormalization" if site.operator is aten.rms_norm else "LayerNormalization"
    return writer.op(kind, site.x, weight, site["bias"], axis=-rank, epsilon=epsilon)


@rule("group_norm", "instance_norm")
def _group_norm(writer: Writer, site: Site) -> str:
    _require_floats(site, site["weight"], site["bias"])
    require(site["running_mean"] is None, "it keeps statistics")
    weight = _or_filled(writer, site, "weight", site.shape[1:2], 1)
    bias = _or_filled(writer, site, "bias", site.shape[1:2], 0)
    groups = site.number("num_groups") or site.shape[1]
    require(isinstance(groups, int), "its groups are not a constant")
    return writer.op(
        "GroupNormalization",
        site.x,
        weight,
        bias,
        num_groups=groups,
        epsilon=float(site.number("eps")),
    )


@rule("softmax", "_softmax", "log_softmax", "_log_softmax")
def _softmax(writer: Writer, site: Site) -> str:
    kind = "LogSoftmax" if "log" in str(site.operator) else "Softmax"
    require(site.dtype.is_floating_point, "it gives no floats")
    return writer.op(kind, writer.typed(site.x, site.dtype), axis=site.axis())


@rule("mean", "sum", "amax", "amin")
def _reduce(writer: Writer, site: Site) -> str:
    kinds = {
        aten.mean: "ReduceMean",
        aten.sum: "ReduceSum",
        aten.amax: "ReduceMax",
        aten.amin: "ReduceMin",
    }
    require(traced(site.x).dim() > 0 and site.dtype != torch.bool, "it has no axes, or no numbers")
    axes = writer.sizes(site["dim"] or range(traced(site.x).dim()))
    return writer.op(
        kinds[site.operator],
        writer.typed(site.x, site.dtype),
        axes,
        keepdims=int(bool(site["keepdim"])),
    )


@rule(*(f"{kind}_pool{rank}d" for kind in ("max", "avg") for rank in (1, 2, 3)))
def _pool(writer: Writer, site: Site) -> str:
    _require_floats(site)
    rank = int(str(site.operator)[-2])
    require(len(site.shape) == rank + 2, "its input has no batch axis")
    require(not site["ceil_mode"] or "max" in str(site.operator), "it rounds its size up")
    require(site["divisor_override"] is None, "it has a divisor of its own")
    attributes: dict[str, Any] = {
        "kernel_shape": site.each_axis("kernel_size", rank),
        "strides": site.each_axis("stride" if site["stride"] else "kernel_size", rank),
        "pads": 2 * site.each_axis("padding", rank),
    }
    if "avg" in str(site.operator):
        return writer.op(
            "AveragePool", site.x, count_include_pad=int(site["count_include_pad"]), **attributes
        )
    return writer.op(
        "MaxPool",
        site.x,
        dilations=site.each_axis("dilation", rank),
        ceil_mode=int(site["ceil_mode"]),
        **attributes,
    )


@rule(*(f"adaptive_avg_pool{rank}d" for rank in (1, 2, 3)))
def _adaptive_pool(writer: Writer, site: Site) -> str:
    _require_floats(site)
    require(len(site.shape) == int(str(site.operator)[-2]) + 2, "its input has no batch axis")
    if set(site.shape[2:]) == {1}:
        return writer.op("GlobalAveragePool", site.x)
    pairs = list(zip(shape_of(site.x)[2:], site.shape[2:], strict=True))
    require(
        all(isinstance(a, int) and isinstance(b, int) and a % b == 0 for a, b in pairs),
        "its windows overlap",
    )
    window = [a // b for a, b in pairs]
    return writer.op("AveragePool", site.x, kernel_shape=window, strides=window)


@rule("upsample_nearest1d", "upsample_nearest2d", "upsample_linear1d", "upsample_bilinear2d")
def _upsample(writer: Writer, site: Site) -> str:
    _require_floats(site)
    # Other factors place a pixel by how they were rounded.
    ratios = [b / a for a, b in zip(shape_of(site.x), site.shape, strict=True)]
    require(
        all(not getattr(each, "free_symbols", None) and each == int(each) for each in ratios),
        "it enlarges by no whole number",
    )
    factors = site["scale_factors"] or [site[name] for name in ("scales", "scales_h", "scales_w")]
    require(
        all(each is None or each == int(each) for each in factors), "it enlarges by no whole number"
    )
    scales = writer.tensor(list(map(float, ratios)), torch.float32)
    if "nearest" in str(site.operator):
        return writer.op(
            "Resize",
            site.x,
            None,
            scales,
            mode="nearest",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        )
    centres = "align_corners" if site["align_corners"] else "half_pixel"
    return writer.op(
        "Resize", site.x, None, scales, mode="linear", coordinate_transformation_mode=centres
    )
