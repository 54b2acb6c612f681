"""Chunks that hold nothing but zeros, which are the one damage that Fletcher-32 cannot see.

A crash or a failed copy leaves runs of zeros, and the checksum of zeros is zero. So a file lists the chunks
that were written that way, and a reader that meets any other one has reason to check the file's digest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def zero_parts(rows: NDArray[Any], start: int, chunk_rows: int) -> list[int]:
    """For a dataset's rows from `start` on: the numbers of the chunks in which those rows are all zeros."""
    if not rows.size:
        return []
    content = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    found = []
    for chunk in range(start // chunk_rows, (start + len(rows) - 1) // chunk_rows + 1):
        part = content[max(chunk * chunk_rows - start, 0) : (chunk + 1) * chunk_rows - start]
        if not (np.count_nonzero(part[0]) or np.count_nonzero(part)):  # The first row mostly settles it.
            found.append(chunk)
    return found


def note_written(zero_chunks: set[int], rows: NDArray[Any], start: int, chunk_rows: int) -> None:
    """Bring a dataset's zero chunks up to date, now that it has `rows` from `start` on."""
    found = set(zero_parts(rows, start, chunk_rows))
    if len(rows) and start % chunk_rows:  # The rows extend a chunk. It is zero only if both parts are.
        continued = {start // chunk_rows}
        zero_chunks -= continued - found
        found -= continued
    zero_chunks |= found
