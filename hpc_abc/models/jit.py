"""numba compilation, with a cache that cannot go stale.

numba checks only the file of the function that it caches, so an edit to a callee in another file goes
unnoticed. Here the cache folder is named after the source of the kernel's package and of this one,
and after the kind of CPU.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

from hpc_abc.user_cache import cache_root

_CONFIG: Any = numba.config  # its settings are made at import, out of a type checker's sight


@cache
def _source_hash(package: Path) -> str:
    files = [*sorted(Path(__file__).parent.glob("*.py")), *sorted(package.glob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def _processor() -> str:
    """numba numbers the files in a folder without a lock, so two kinds of CPU could swap their code."""
    target = (*cpu_target.target_context.codegen().magic_tuple(), numba.__version__)
    return hashlib.sha256(repr(target).encode()).hexdigest()[:8]


class _OptionalCache(FunctionCache):
    """On a full disk a kernel still runs, and is compiled again next time."""

    def save_overload(self, *compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(*compiled)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    package = Path(function.__code__.co_filename).parent
    folder = cache_root() / f"{_source_hash(package)}-{_processor()}"
    users_folder = _CONFIG.CACHE_DIR
    _CONFIG.CACHE_DIR = str(folder)  # read once, at decoration
    try:
        compiled: Any = numba.njit(error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # numba found no folder to write in
            compiled._cache = _OptionalCache(function)  # as `cache=True` sets numba's own
        return compiled
    finally:
        _CONFIG.CACHE_DIR = users_folder


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small function into the kernels that call it."""
    return numba.njit(forceinline=True, error_model="numpy")(function)


# Code that allocates nothing can do without reference counts, which cost an atomic operation for each array
# in each call. Leaving out the wrappers through which Python would call a function shortens its compilation.
_BARE = {"_nrt": False, "no_cfunc_wrapper": True}


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that works in its caller's arrays and makes none of its own."""
    return kernel(function, **_BARE)


def bare(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a part of a `bare_kernel`. Called from Python, it runs uncompiled."""
    return register_jitable(error_model="numpy", **_BARE, **options)(function)


def bare_inline(function: Callable[..., Any]) -> Any:
    """A `bare` function that is compiled into its callers."""
    return bare(function, forceinline=True)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep close, data

    return numba.void(array, index), generate


# prefetch(array, index) asks for that element to be cached. An index out of bounds is harmless.
prefetch: Any = intrinsic(_prefetch)
