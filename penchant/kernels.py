"""How numeric kernels are compiled and spread over the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from penchant.arrays import Floats, Ints, Longs

# Sums may be reordered, so that loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_PIECES_PER_CORE = 4
_WORTH_SHARING = 10_000  # ratings and rows
_BLOCK_ROWS = 2048
ROWS_AHEAD = 8
_CACHE_LINE = 64
_CACHED_NUMBERS = 2**20  # A smaller table stays in the processor's cache without help.
CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile to machine code that runs without the GIL, and is cached on disk.

    The cache notices edits to a kernel's own file only. After editing one that kernels in other
    files call, delete the `__pycache__` folders.
    """
    compiler = numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def whole(number: int) -> int:
    """A constant for one kernel to hand another, which a plain one would have compiled anew."""
    return cast(int, np.int64(number))


@intrinsic
def _prefetch(_context: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, keep, data = number(0), number(3), number(1)
        builder.call(instruction, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return numba.void(address), generate


@kernel
def fetch_ahead(table: Floats, rows: Ints, place: int) -> None:
    """Start loading a row that a loop over `rows`, now at `place`, will soon need.

    Once a table outgrows the processor's cache, such a loop otherwise spends most time waiting.
    """
    if table.size > _CACHED_NUMBERS and place + ROWS_AHEAD < len(rows):
        start = np.int64(table.ctypes.data) + rows[place + ROWS_AHEAD] * table.strides[0]
        for offset in range(0, table.strides[0] + _CACHE_LINE - 1, _CACHE_LINE):
            _prefetch(start + offset)  # type: ignore[call-arg]


@cache
def _pool() -> ThreadPoolExecutor:
    # Plain threads, as numba's own parallel layers break on forks or on concurrent calls.
    return ThreadPoolExecutor(CORES, thread_name_prefix="kernel")


os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of those threads.


def on_all_cores(rows_kernel: Callable[..., None], starts: Longs, *arguments: object) -> None:
    """Run `rows_kernel(first, last, starts, *arguments)` on ranges of rows with equal work."""
    if starts[-1] + len(starts) < _WORTH_SHARING:
        rows_kernel(0, len(starts) - 1, starts, *arguments)
        return
    work = starts + np.arange(len(starts))
    cuts = np.searchsorted(work, np.linspace(0, work[-1], CORES * _PIECES_PER_CORE + 1))
    pieces = [
        _pool().submit(rows_kernel, first, last, starts, *arguments)
        for first, last in pairwise(cuts)
        if first < last
    ]
    for piece in pieces:
        piece.result()


def in_blocks[Result](work: Callable[..., Result], *tables: NDArray[Any]) -> list[Result]:
    """`work` on the same few rows of each table at a time, so that its temporaries stay small."""

    def on_block(first: int) -> Result:
        return work(*(table[first : first + _BLOCK_ROWS] for table in tables))

    firsts = range(0, len(tables[0]), _BLOCK_ROWS)
    return list((_pool().map if len(firsts) > 1 else map)(on_block, firsts))


def side_by_side[Result](
    first: Callable[[], Result], *others: Callable[[], Result]
) -> list[Result]:
    started = [_pool().submit(each) for each in others]
    return [first(), *(each.result() for each in started)]
