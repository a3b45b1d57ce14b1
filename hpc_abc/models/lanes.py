"""A numba type that holds several single-precision numbers side by side, for example one for each cell.

Arithmetic on it compiles straight to vector instructions, so the equations read as scalar code and nothing
depends on an auto-vectoriser. No operation mixes lanes, so a cell cannot feel its neighbours. Code
that is generated without numba's types shares the instructions for the exponential and the logarithm.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16  # two AVX2 registers: the second hides the latency of the first

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)  # fused multiply-add, but no reordering and no approximate reciprocals
_instruction: Any = intrinsic  # numba's own annotation keeps the context argument, which callers never pass


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = LanesType()


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _unary(emit: Callable[..., Any]) -> Any:
    def typer(context: Any, x: Any) -> Any:
        return _LANES(_LANES), lambda context, builder, signature, values: emit(builder, *values)

    return _instruction(typer)


def _binary(function: Any, emit: Callable[..., Any]) -> None:
    """Define an operator on lanes, of which either side may be a plain number."""

    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda a, b: _LANES if _LANES in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_as_lanes(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        if function is operator.truediv and signature.args[1] != _LANES:
            return builder.fmul(a, builder.fdiv(_FLOATS(1.0), b), flags=_FUSE)  # folds for a constant
        return emit(builder, a, b)

    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(function, *kinds)(lower)


_binary(operator.add, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_binary(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_binary(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_binary(operator.truediv, lambda b, x, y: b.fdiv(x, y))
_binary(max, lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))  # the first if either is NaN


def _row_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


@_instruction
def load(context: Any, table: Any, row: Any) -> Any:
    """Read a row of a contiguous (rows, WIDTH) float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, values), align=4)

    return _LANES(table, types.intp), lower


@_instruction
def store(context: Any, table: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_address(context, builder, signature, values), align=4)

    return types.none(table, types.intp, _LANES), lower


class _Format(NamedTuple):
    """A floating-point format, and the series that reach its precision."""

    integers: Any  # lanes of the same size
    fraction: int  # bits
    bias: int
    exp2: tuple[float, ...]  # 2^f on [-1/2, 1/2]
    log_terms: int


_FORMATS = {
    ir.FloatType(): _Format(_INTEGERS, 23, 127, (1.0, 0.69312419, 0.24024099, 0.05590643, 0.00958285), 4),
    ir.DoubleType(): _Format(
        ir.VectorType(ir.IntType(64), WIDTH),
        52,
        1023,
        tuple(math.log(2) ** n / math.factorial(n) for n in range(12)),
        9,
    ),
}


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    total = x.type(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = builder.fadd(builder.fmul(total, x, flags=_FUSE), x.type(coefficient), flags=_FUSE)
    return total


def _nearest_power_of_two(builder: Any, x: Any) -> tuple[Any, Any]:
    """round(x), and 2 to that power."""
    integers, fraction, bias, *_ = _FORMATS[x.type.element]
    # Adding this rounds a number to a whole one, whose exponent bits are then the sum's lowest bits.
    rounder = x.type(1.5 * 2**fraction + bias)
    rounded = builder.fadd(x, rounder)
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, integers), integers(fraction)), x.type)
    return builder.fsub(rounded, rounder), power


def emit_exp2(builder: Any, x: Any) -> Any:
    """Instructions for 2^x, good to 1e-5 in single precision and 1e-14 in double. It must not overflow."""
    whole, power = _nearest_power_of_two(builder, x)
    series = _polynomial(builder, builder.fsub(x, whole), _FORMATS[x.type.element].exp2)
    return builder.fmul(series, power, flags=_FUSE)


def emit_log(builder: Any, x: Any) -> Any:
    """Instructions for the logarithm of a positive number: log(x/p) = 2 artanh((x - p)/(x + p))."""
    integers, fraction, bias, _, terms = _FORMATS[x.type.element]
    bits = builder.sitofp(builder.bitcast(x, integers), x.type)
    whole, power = _nearest_power_of_two(builder, _polynomial(builder, bits, (-float(bias), 2.0**-fraction)))
    s = builder.fdiv(builder.fsub(x, power), builder.fadd(x, power))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * n + 1) for n in range(terms)])
    return builder.fadd(
        builder.fmul(whole, x.type(math.log(2)), flags=_FUSE), builder.fmul(s, series), flags=_FUSE
    )


log = _unary(emit_log)
