"""The rules for operators that work element by element, with PyTorch's promotion of types."""

from typing import Any

import torch

from ._rules import Site, aten, require, rule
from ._writer import Writer, traced

_OF_FLOATS = {
    "sigmoid": "Sigmoid", "tanh": "Tanh", "hardswish": "HardSwish", "mish": "Mish", "exp": "Exp",
    "log": "Log", "sqrt": "Sqrt", "erf": "Erf", "sin": "Sin", "cos": "Cos",
    "reciprocal": "Reciprocal", "relu": "Relu", "neg": "Neg", "abs": "Abs", "floor": "Floor",
}  # fmt: skip
_ARITHMETIC = {
    "add": "Add",
    "sub": "Sub",
    "rsub": "Sub",
    "mul": "Mul",
    "div": "Div",
    "maximum": "Max",
    "minimum": "Min",
}
_COMPARISONS = {
    "eq": "Equal",
    "ne": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}


def _name(site: Site) -> str:
    return str(site.operator).removeprefix("aten.")


def _floats(writer: Writer, site: Site) -> str:
    require(site.dtype.is_floating_point, "it gives no floats")
    return writer.typed(site.x, site.dtype)


def _working_type(dtype: torch.dtype, *operands: Any) -> torch.dtype:
    """PyTorch does not round a number, or a tensor without axes, to the other side's 16 bits."""
    is_wider = (getattr(traced(each), "dtype", None) != dtype for each in operands)
    return torch.float32 if dtype.is_floating_point and any(is_wider) else dtype


def _as_result(writer: Writer, site: Site, name: str, dtype: torch.dtype) -> str:
    return name if dtype == site.dtype else writer.cast(name, site.dtype)


@rule(*_OF_FLOATS)
def _function(writer: Writer, site: Site) -> str:
    return writer.op(_OF_FLOATS[_name(site)], _floats(writer, site))


@rule("rsqrt")
def _rsqrt(writer: Writer, site: Site) -> str:
    return writer.op("Reciprocal", writer.op("Sqrt", _floats(writer, site)))


@rule("silu")
def _silu(writer: Writer, site: Site) -> str:
    return writer.op("Mul", site.x, writer.op("Sigmoid", _floats(writer, site)))


@rule("gelu")
def _gelu(writer: Writer, site: Site) -> str:
    return writer.op("Gelu", _floats(writer, site), approximate=site["approximate"])


@rule("hardsigmoid")
def _hardsigmoid(writer: Writer, site: Site) -> str:
    return writer.op("HardSigmoid", _floats(writer, site), alpha=1 / 6, beta=0.5)


@rule("leaky_relu")
def _leaky_relu(writer: Writer, site: Site) -> str:
    return writer.op("LeakyRelu", _floats(writer, site), alpha=float(site.number("negative_slope")))


@rule("elu")
def _elu(writer: Writer, site: Site) -> str:
    require(site["scale"] == site["input_scale"] == 1, "it has scales")
    return writer.op("Elu", _floats(writer, site), alpha=float(site.number("alpha")))


@rule("relu6", "hardtanh", "clamp", "clamp_min", "clamp_max")
def _clamp(writer: Writer, site: Site) -> str:
    names = ("min_val", "max_val") if site.operator is aten.hardtanh else ("min", "max")
    ends = (0, 6) if site.operator is aten.relu6 else tuple(map(site.number, names))
    require(all(end == end for end in ends), "a bound is NaN")
    bounds = (None if end is None else writer.tensor(end, site.dtype) for end in ends)
    return writer.op("Clip", writer.typed(site.x, site.dtype), *bounds)


@rule(*_ARITHMETIC)
def _arithmetic(writer: Writer, site: Site) -> str:
    require(
        site["rounding_mode"] is None and site.dtype != torch.bool, "it rounds, or has no numbers"
    )
    alpha = 1 if site["alpha"] is None else site.number("alpha")
    operands = [site.x, site["other"]][:: -1 if site.operator is aten.rsub else 1]
    dtype = _working_type(site.dtype, *operands, *[alpha] * (alpha != 1))
    first, second = (writer.typed(each, dtype) for each in operands)
    if alpha != 1:
        second = writer.op("Mul", second, writer.tensor(alpha, dtype))
    return _as_result(writer, site, writer.op(_ARITHMETIC[_name(site)], first, second), dtype)


@rule("pow", "square")
def _power(writer: Writer, site: Site) -> str:
    exponent = 2 if site.operator is aten.square else site.number("exponent")
    # PyTorch takes a root for a half, which differs at minus zero and minus infinity.
    require(float(exponent).is_integer(), "its exponent is no whole number")
    return writer.op("Pow", _floats(writer, site), writer.tensor(exponent, torch.float32))


@rule(*_COMPARISONS)
def _compare(writer: Writer, site: Site) -> str:
    other = traced(site["other"])
    dtype = torch.result_type(traced(site.x), 1 if isinstance(other, torch.SymInt) else other)
    require(dtype != torch.bool, "it compares no numbers")
    result = writer.op(
        _COMPARISONS[_name(site)], writer.typed(site.x, dtype), writer.typed(site["other"], dtype)
    )
    return writer.op("Not", result) if site.operator is aten.ne else result


@rule(
    *(f"{kind}_{name}" for kind in ("logical", "bitwise") for name in _LOGIC), "__and__", "__or__"
)
def _logic(writer: Writer, site: Site) -> str:
    require(site.dtype == torch.bool, "it works on bits")
    operands = (
        writer.typed(each, torch.bool) for each in (site.x, site["other"]) if each is not None
    )
    return writer.op(_LOGIC[_name(site).strip("_").split("_")[-1]], *operands)


@rule("where")
def _where(writer: Writer, site: Site) -> str:
    require(site["other"] is not None, "it lists indices")
    choices = (writer.typed(site[name], site.dtype) for name in ("self", "other"))
    return writer.op("Where", writer.typed(site.x, torch.bool), *choices)


@rule("masked_fill")
def _masked_fill(writer: Writer, site: Site) -> str:
    return writer.op("Where", site["mask"], writer.typed(site["value"], site.dtype), site.x)


@rule("to", "_to_copy", "type_as")
def _convert(writer: Writer, site: Site) -> str:
    # What a float beyond an integer's range becomes is not defined.
    is_float = traced(site.x).dtype.is_floating_point
    require(
        not is_float or site.dtype.is_floating_point or site.dtype == torch.bool,
        "it rounds floats to integers",
    )
    return writer.typed(site.x, site.dtype)
