"""Workbooks are read in a process of their own, with a cap on its memory and its time.

A small one can ask for any amount of both: by its compression, by one cell in a far corner, or by
one long text that every cell shares. The reader would then end the process that it runs in.
"""

import io
import resource
import subprocess
import sys

import orjson
import python_calamine

from penchant.errors import InvalidInput, quoted
from penchant.files.cells import as_text
from penchant.files.unpacking import Bound

BASE_BYTES, BASE_SECONDS, BYTES_PER_SECOND = 200 * 1024 * 1024, 3, 500_000

Sheet = tuple[str, int, list[list[str]]]  # its name, its first row's number, and its cells


def read(content: bytes, bound: Bound) -> list[Sheet]:
    caps = BASE_BYTES + bound.most, BASE_SECONDS + bound.packed_size // BYTES_PER_SECOND
    command = [sys.executable, "-Pm", __name__, *map(str, caps)]
    done = subprocess.run(command, input=content, capture_output=True)
    if done.returncode < 0 or b"MemoryError" in done.stderr:
        raise bound.exceeded("workbook")
    if done.returncode:
        reason = quoted(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise InvalidInput(
            f"The file is an archive, but no readable workbook ({reason}); unpack it."
        )
    sheets: list[Sheet] = orjson.loads(done.stdout)
    return sheets


def _convert(most_bytes: int, seconds: int) -> None:
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_CPU, seconds)
    _lower(resource.RLIMIT_DATA, most_bytes)
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = (book.get_sheet_by_name(each, load_merged_cells=False) for each in book.sheet_names)
    sys.stdout.buffer.write(orjson.dumps([_as_sheet(sheet) for sheet in sheets]))


def _as_sheet(sheet: python_calamine.CalamineSheet) -> Sheet:
    cells = [[as_text(value).strip() for value in row] for row in sheet.to_python()]
    return sheet.name, (sheet.start or (0, 0))[0] + 1, cells


def _lower(which: int, most: int) -> None:
    if (given := resource.getrlimit(which)[1]) == resource.RLIM_INFINITY or given > most:
        resource.setrlimit(which, (most, most))


if __name__ == "__main__":
    try:
        _convert(*map(int, sys.argv[1:]))
    except python_calamine.CalamineError as error:
        sys.exit(str(error))
