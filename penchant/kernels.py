"""How numeric kernels are compiled and spread over the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np

from penchant.arrays import Longs

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_PIECES_PER_CORE = 4
_CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile to machine code that runs without the GIL, and is cached on disk.

    The cache notices edits to a kernel's own file only, so kernels that call each other share one.
    """
    compiler = numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


@cache
def _pool() -> ThreadPoolExecutor:
    # Plain threads, as numba's own parallel layers break on forks or on concurrent calls.
    return ThreadPoolExecutor(_CORES, thread_name_prefix="kernel")


def on_all_cores(rows_kernel: Callable[..., None], starts: Longs, *arguments: object) -> None:
    """Run `rows_kernel(first, last, starts, *arguments)` on ranges of rows with equal work."""
    work = starts + np.arange(len(starts))
    cuts = np.searchsorted(work, np.linspace(0, work[-1], _CORES * _PIECES_PER_CORE + 1))
    pieces = [
        _pool().submit(rows_kernel, first, last, starts, *arguments)
        for first, last in pairwise(cuts)
        if first < last
    ]
    for piece in pieces:
        piece.result()
