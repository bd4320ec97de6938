"""Functions on vectors, for use inside kernels.

Memory is addressed by flat element index into a C-ordered array of any shape, with no wraparound for negative
indices. Lane counts and lane numbers must be constants. With NUMBA_BOUNDSCHECK=1 every access is checked.
"""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from handcraft.kernels.internals import call_llvm, element_address, has_feature, is_arm
from handcraft.kernels.vector import Vector, as_vector, common_vector, pick_lanes

Lanes = Any  # a vector, in annotations
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FALSE = ir.IntType(1)(0)
_BYTE_SHUFFLES = {32: ("avx2", "llvm.x86.avx2.pshuf.b"), 64: ("avx512bw", "llvm.x86.avx512.pshuf.b.512")}


def _primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` maps argument types to (result type, emitter); the emitter maps (context, builder, *values) to IR."""

    def typer(*given: Any) -> Any:
        try:
            result, emit = define(*given[1:])
        except AttributeError:  # Numba asks again with constants as plain integers
            return None
        return result(*given[1:]), lambda context, builder, _, values: emit(context, builder, *values)

    names = ["typing_context", *inspect.signature(define).parameters]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    typer.__dict__["__signature__"] = inspect.Signature(parameters)
    typer.__name__, typer.__doc__ = define.__name__, define.__doc__
    return intrinsic(prefer_literal=True)(typer)


@_primitive
def load(array: Any, index: Any, count: Any) -> Any:
    """`count` elements from `index` on."""
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, values: Any, start: Any, _: Any) -> Any:
        address = element_address(context, builder, (array, index), values, start, vector.count)
        return builder.load(builder.bitcast(address, vector.llvm.as_pointer()), align=1)

    return vector, emit


@_primitive
def store(array: Any, index: Any, vector: Any) -> Any:
    if vector.element != array.dtype or not array.mutable:
        raise TypeError(f"cannot store {vector} in {array}")

    def emit(context: Any, builder: Any, values: Any, start: Any, lanes: Any) -> Any:
        address = element_address(context, builder, (array, index), values, start, vector.count)
        builder.store(lanes, builder.bitcast(address, vector.llvm.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none, emit


@_primitive
def at(array: Any, index: Any) -> Any:
    """One element, without the test for a negative index that `array[index]` costs."""
    return array.dtype, lambda context, builder, *values: builder.load(
        element_address(context, builder, (array, index), *values, 1)  # type: ignore[call-arg]
    )


@_primitive
def put(array: Any, index: Any, value: Any) -> Any:
    """Write one element, as `at` reads one."""

    def emit(context: Any, builder: Any, values: Any, place: Any, scalar: Any) -> Any:
        address = element_address(context, builder, (array, index), values, place, 1)
        builder.store(context.cast(builder, scalar, value, array.dtype), address)
        return context.get_dummy_value()

    return types.none, emit


@_primitive
def prefetch(array: Any, index: Any) -> Any:
    """Start fetching the cache line of an element, which need not lie inside the array."""

    def emit(context: Any, builder: Any, values: Any, place: Any) -> Any:
        data = context.make_array(array)(context, builder, values).data
        address = builder.gep(data, [context.cast(builder, place, index, types.intp)])
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))
        return context.get_dummy_value()

    return types.none, emit


@_primitive
def splat(value: Any, dtype: Any, count: Any) -> Any:
    """`value` as `dtype` in each of `count` lanes."""
    vector = Vector(dtype.instance_type, count.literal_value)
    return vector, lambda context, builder, scalar, *_: as_vector(context, builder, scalar, value, vector)


@_primitive
def ramp(dtype: Any, count: Any) -> Any:
    """0, 1, 2 and so on."""
    vector = Vector(dtype.instance_type, count.literal_value)
    return vector, lambda *_: ir.Constant(vector.llvm, list(range(vector.count)))


@_primitive
def convert(vector: Any, dtype: Any) -> Any:
    """Each lane as `dtype`. Integers wrap, floats are cut towards zero, and a mask gives 0 or 1."""
    result = Vector(dtype.instance_type, vector.count)
    if vector.is_float and result.is_float:
        name = "fpext" if result.bits > vector.bits else "fptrunc"
    elif vector.is_float:
        name = "fptosi" if result.is_signed else "fptoui"
    elif result.is_float:
        name = "sitofp" if vector.is_signed else "uitofp"
    else:
        name = "trunc" if result.bits < vector.bits else "sext" if vector.is_signed else "zext"
    return result, lambda context, builder, lanes, _: getattr(builder, name)(lanes, result.llvm)


@_primitive
def reinterpret(vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of `dtype`, whose number may differ."""
    result = Vector(dtype.instance_type, vector.count * vector.bits // dtype.instance_type.bitwidth)
    return result, lambda context, builder, lanes, _: builder.bitcast(lanes, result.llvm)


@_primitive
def select(mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` holds, else `other`. One of the two may be a scalar."""
    vector: Any = common_vector(chosen, other)
    return vector, lambda context, builder, where, first, second: builder.select(
        where, as_vector(context, builder, first, chosen, vector), as_vector(context, builder, second, other, vector)
    )


@_primitive
def bits(mask: Any) -> Any:
    """A mask as an int64 whose bit i is lane i."""
    return types.int64, lambda context, builder, lanes: builder.zext(
        builder.bitcast(lanes, ir.IntType(mask.count)), _I64
    )


def _lanewise(unsigned: str, signed: str, real: str, *operands: Any) -> Any:
    vector: Any = common_vector(*operands)
    name = f"llvm.{real if vector.is_float else signed if vector.is_signed else unsigned}.{vector.suffix}"

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        lanes = [as_vector(context, builder, *pair, vector) for pair in zip(values, operands, strict=True)]
        if vector.is_float and real in "<>":  # one instruction; llvm.minnum spends three on NaN
            return builder.select(builder.fcmp_ordered(real, *lanes), *lanes)
        if name.startswith("llvm.abs."):
            lanes.append(_FALSE)
        return call_llvm(builder, name, vector.llvm, *lanes)

    return vector, emit


@_primitive
def minimum(left: Any, right: Any) -> Any:
    return _lanewise("umin", "smin", "<", left, right)


@_primitive
def maximum(left: Any, right: Any) -> Any:
    return _lanewise("umax", "smax", ">", left, right)


@_primitive
def absolute(vector: Any) -> Any:
    return _lanewise("", "abs", "fabs", vector)


@_primitive
def add_saturated(left: Any, right: Any) -> Any:
    return _lanewise("uadd.sat", "sadd.sat", "", left, right)


@_primitive
def subtract_saturated(left: Any, right: Any) -> Any:
    return _lanewise("usub.sat", "ssub.sat", "", left, right)


@_primitive
def square_root(vector: Any) -> Any:
    return _lanewise("", "", "sqrt", vector)


@_primitive
def floor(vector: Any) -> Any:
    return _lanewise("", "", "floor", vector)


@_primitive
def multiply_add(left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` in floats, fused where the processor can: the last bit may differ between machines."""
    return _lanewise("", "", "fmuladd", left, right, addend)


@_primitive
def multiply_pairs(left: Any, right: Any) -> Any:
    """Products of int16 lanes, with neighbours added: half as many lanes of int32."""
    wide, result = Vector(types.int32, left.count), Vector(types.int32, left.count // 2)

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        if left.count == 16 and has_feature(context, "avx2"):
            return call_llvm(builder, "llvm.x86.avx2.pmadd.wd", result.llvm, *values)
        product = builder.mul(*(builder.sext(value, wide.llvm) for value in values))
        return builder.add(*(pick_lanes(builder, product, product, range(odd, left.count, 2)) for odd in (0, 1)))

    return result, emit


@_primitive
def total(vector: Any) -> Any:
    """The sum of the lanes, in their own type, added by halves. The count must be a power of two."""

    def emit(context: Any, builder: Any, lanes: Any) -> Any:
        while (half := lanes.type.count // 2) > 0:
            halves = [pick_lanes(builder, lanes, lanes, range(start, start + half)) for start in (0, half)]
            lanes = builder.fadd(*halves) if vector.is_float else builder.add(*halves)
        return builder.extract_element(lanes, _I32(0))

    return vector.element, emit


@_primitive
def lane(vector: Any, index: Any) -> Any:
    return vector.element, lambda context, builder, lanes, place: builder.extract_element(lanes, place)


def shuffler(order: Callable[[int], Any]) -> Callable[..., Any]:
    """Make a function of two vectors that picks lanes from them laid end to end. `order(count)` lists the lanes."""

    def shuffle(first: Any, second: Any) -> Any:
        picked = list(order(first.count))
        return Vector(first.element, len(picked)), lambda context, builder, *pair: pick_lanes(builder, *pair, picked)  # type: ignore[call-arg]

    return _primitive(shuffle)


join = shuffler(lambda count: range(2 * count))
interleave = shuffler(lambda count: [index // 2 + index % 2 * count for index in range(2 * count)])


@_primitive
def part(vector: Any, start: Any, count: Any, step: Any) -> Any:
    """`count` lanes, from `start` on, `step` apart."""
    order = [start.literal_value + index * step.literal_value for index in range(count.literal_value)]
    return Vector(vector.element, len(order)), lambda context, builder, lanes, *_: pick_lanes(
        builder, lanes, lanes, order
    )


@_primitive
def running_total(vector: Any) -> Any:
    """Each integer lane plus all those before it."""
    count, block = vector.count, min(vector.count, 128 // vector.bits)

    def emit(context: Any, builder: Any, lanes: Any) -> Any:
        zeros, reach = ir.Constant(vector.llvm, None), 1
        while reach < count:
            if reach < block:  # shifts are cheap only within 128 bits
                order = [index - reach if index % block >= reach else count for index in range(count)]
            else:
                order = [index // reach * reach - 1 if index // reach % 2 else count for index in range(count)]
            lanes, reach = builder.add(lanes, pick_lanes(builder, lanes, zeros, order)), reach * 2
        return lanes

    return vector, emit


@_primitive
def look_up(table: Any, indices: Any) -> Any:
    """Bytes of `table` at `indices`: 32 or 64 lanes each, and each sixteen indices (0..15) read their own sixteen."""
    if (table.bits, indices.bits) != (8, 8) or table.count != indices.count or table.count not in _BYTE_SHUFFLES:
        raise TypeError("look_up takes 32 or 64 bytes, and as many indices")

    def emit(context: Any, builder: Any, entries: Any, places: Any) -> Any:
        count = entries.type.count
        if count == 16:
            return _look_up_sixteen(context, builder, entries, places)
        if has_feature(context, _BYTE_SHUFFLES[count][0]):
            return call_llvm(builder, _BYTE_SHUFFLES[count][1], entries.type, entries, places)
        halves = [
            emit(context, builder, *(pick_lanes(builder, value, value, half) for value in (entries, places)))
            for half in (range(count // 2), range(count // 2, count))
        ]
        return pick_lanes(builder, halves[0], halves[1], range(count))

    return table, emit


def _look_up_sixteen(context: Any, builder: Any, entries: Any, places: Any) -> Any:
    if is_arm(context):
        return call_llvm(builder, "llvm.aarch64.neon.tbl1.v16i8", entries.type, entries, places)
    result = entries
    for index in map(_I32, range(16)):
        place = builder.and_(builder.extract_element(places, index), ir.IntType(8)(15))
        result = builder.insert_element(result, builder.extract_element(entries, place), index)
    return result


@_primitive
def count_ones(value: Any) -> Any:
    """The number of set bits in an int64, or in each lane."""
    if isinstance(value, Vector):
        return _lanewise("ctpop", "ctpop", "", value)
    return types.int64, lambda context, builder, word: builder.ctpop(context.cast(builder, word, value, types.int64))


@_primitive
def lowest_bit(value: Any) -> Any:
    """The position of the lowest set bit of an int64."""
    return types.int64, lambda context, builder, word: builder.cttz(word, _FALSE)
