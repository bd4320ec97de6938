"""LLVM's vectors as a Numba type, with operators. `lanes` has the functions on them.

A vector has an element type and a number of lanes; LLVM lowers it to AVX-512, AVX2 or NEON. Unlike Numba's scalars,
lanes never widen: uint8 + uint8 wraps. A scalar operand is cast to the vector's element type and given to every lane.
A comparison gives a mask, which is a vector of booleans.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from handcraft.kernels.internals import type_operator


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        self.is_float = isinstance(element, types.Float)
        self.is_signed = getattr(element, "signed", False)
        self.bits = getattr(element, "bitwidth", 1)
        super().__init__(f"{element}x{count}")

    @property
    def llvm(self) -> Any:
        floats = {32: ir.FloatType(), 64: ir.DoubleType()}
        return ir.VectorType(floats[self.bits] if self.is_float else ir.IntType(self.bits), self.count)

    @property
    def suffix(self) -> str:
        """How LLVM's intrinsics spell this type."""
        return f"v{self.count}{'f' if self.is_float else 'i'}{self.bits}"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def pick_lanes(builder: Any, first: Any, second: Any, order: Any) -> Any:
    """Lanes of two vectors laid end to end, in a constant order."""
    order = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(wanted.llvm, ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.element), ir.IntType(32)(0))
    return pick_lanes(builder, first, blank, [0] * wanted.count)


def common_vector(*operands: Any) -> Vector | None:
    """The vector type of operands that are all of that type or scalars."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number | types.Boolean)}
    found = vectors.pop() if len(vectors) == 1 else None
    return found if isinstance(found, Vector) else None


def _define(functions: list[Any], emit: Callable[..., Any], *, operands: int = 2, gives_mask: bool = False) -> None:
    def signature_of(*given: Any) -> Any:
        vector = common_vector(*given)
        return vector and (Vector(types.boolean, vector.count) if gives_mask else vector)(*given)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector: Any = common_vector(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    scalars = (types.Number, types.Boolean)
    binary = [(Vector, Vector), *((Vector, kind) for kind in scalars), *((kind, Vector) for kind in scalars)]
    for function in functions:
        type_operator(function, signature_of)
        for kinds in binary if operands == 2 else [(Vector,)]:
            lower_builtin(function, *kinds)(lower)


def _instruction(unsigned: str, signed: str, real: str = "") -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, *values: Any) -> Any:
        return getattr(builder, real if vector.is_float else signed if vector.is_signed else unsigned)(*values)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    compare = _instruction("icmp_unsigned", "icmp_signed", "fcmp_unordered" if symbol == "!=" else "fcmp_ordered")
    return lambda builder, vector, left, right: compare(builder, vector, symbol, left, right)


def _negate(builder: Any, vector: Vector, value: Any) -> Any:
    return builder.fneg(value) if vector.is_float else builder.sub(ir.Constant(vector.llvm, None), value)


for _name, _instructions in {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "truediv": ("", "", "fdiv"),
    "and": ("and_", "and_"),
    "or": ("or_", "or_"),
    "xor": ("xor", "xor"),
    "lshift": ("shl", "shl"),
    "rshift": ("lshr", "ashr"),
}.items():
    _define([getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")], _instruction(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define([getattr(operator, _name)], _comparison(_symbol), gives_mask=True)
_define([operator.invert], _instruction("not_", "not_"), operands=1)
_define([operator.neg], _negate, operands=1)
