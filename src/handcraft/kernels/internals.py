"""All that reaches past Numba's documented interface. After a new release of Numba, this is the file to check."""

import os
import pickle
from collections.abc import Callable
from typing import Any, Protocol

import llvmlite
import numba
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, compiler, event, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):  # a child would inherit the lock, but not the thread that is to release it
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Store(Protocol):
    """Keeps a function's machine code under keys that tell its variants apart."""

    def read(self, key: str) -> bytes | None: ...
    def write(self, key: str, content: bytes) -> None: ...


def compile_entry(function: Callable[..., Any], store: Store) -> Any:
    """A function that Python can call."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function, store)
    return compiled


def compile_callee(function: Callable[..., Any], *, forceinline: bool) -> Any:
    """A function that only compiled code can call."""
    compiled = numba.njit(forceinline=forceinline, no_cpython_wrapper=True, **_OPTIONS)(function)
    # Numba would compile it again for each constant that it is called with; LLVM folds those in anyway.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, keywords: template(tuple(map(types.unliteral, given)), keywords)
    return compiled


class _Cache(caching.NullCache):
    def __init__(self, function: Any, store: Store) -> None:
        self._function, self._store = function, store

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own loading first imports all that it would need to compile, which is a third of a short run."""
        if (content := self._store.read(self._key(signature, context.codegen()))) is None:
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            self._store.write(self._key(signature, result.codegen), serialize.dumps(result._reduce()))

    def _key(self, signature: Any, codegen: Any) -> str:
        closure = [serialize.dumps(cell.cell_contents) for cell in self._function.__closure__ or ()]
        versions = numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK, int(numba.config.OPT)
        return repr((closure, signature, versions, codegen.magic_tuple()))


def on_compilation(notify: Callable[[Any], None]) -> None:
    """Call `notify` with each Python function that Numba starts to compile."""

    class Listener(event.Listener):
        def on_start(self, compilation: Any) -> None:
            notify(compilation.data["dispatcher"].py_func)

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def type_operator(function: Any, signature_of: Callable[..., Any]) -> None:
    """Give an operator a signature for those types of operands for which `signature_of` returns one."""
    members = {"generic": lambda _, given, keywords: signature_of(*given), "key": function}
    infer_global(function)(type("VectorOperator", (AbstractTemplate,), members))


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def has_feature(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def processor_has(feature: str) -> bool:
    """Of the processor that kernels are compiled for."""
    return has_feature(cpu_target.target_context, feature)


def is_arm(context: Any) -> bool:
    return bool(context.codegen().magic_tuple()[0].startswith(("aarch64", "arm64")))


def element_address(context: Any, builder: Any, kinds: Any, array: Any, index: Any, count: int) -> Any:
    """Of `count` elements from a flat index on. `kinds` are the types of the array and the index."""
    if kinds[0].layout != "C":
        raise TypeError("lanes need an array in C order")
    parts = context.make_array(kinds[0])(context, builder, array)
    index = context.cast(builder, index, kinds[1], types.intp)
    if context.enable_boundscheck:
        outside = builder.or_(
            builder.icmp_signed("<", index, index.type(0)),
            builder.icmp_signed(">", builder.add(index, index.type(count)), parts.nitems),
        )
        with cgutils.if_unlikely(builder, outside):
            context.call_conv.return_user_exc(builder, IndexError, ("lanes reach outside the array",))
    return builder.gep(parts.data, [index], inbounds=True)
