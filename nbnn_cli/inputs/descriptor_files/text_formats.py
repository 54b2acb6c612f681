"""Text descriptor files: van de Sande's KOEN1, Lowe's .key, COLMAP's, the Oxford format, and plain rows.

No memory is allocated from the counts in a header, so a header that claims a huge size is harmless.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.inputs.descriptor_files.imported import LARGEST, SIFT_WIDTH, Imported, checked
from nbnn_cli.inputs.descriptor_files.named_arrays import matrix_error
from nbnn_cli.inputs.folders import is_photo
from nbnn_cli.inputs.text import line_error, read_text

_Line = tuple[int, str]
_PUNCTUATION = str.maketrans(">;", "  ")
_SEPARATORS = str.maketrans(",;", "  ")


def read_koen1(path: Path) -> Imported:
    lines = _lines(path)
    dimensions, count = _counts(path, lines[1:3], "the dimensions and then the number of points")
    rows = []
    for number, line in lines[3:]:
        if not line.startswith("<CIRCLE"):
            raise line_error(path, number, "a point must start with <CIRCLE. Write the file again.")
        rows.append((number, _numbers(path, number, line.removeprefix("<CIRCLE").translate(_PUNCTUATION))))
    table = _table(path, lines, rows, count, 5, dimensions)
    unused = ("orientations", "cornerness")
    return Imported(table[:, 5:], table[:, :2] - 0.5, table[:, 2] * SIFT_WIDTH, unused=unused)


def read_lowe(path: Path, colmap: bool = False) -> Imported:
    """Read Lowe's format, or COLMAP's, which has x before y and measures from the photo's corner."""
    lines = _lines(path)
    count, dimensions = _counts(path, lines[:1], "the number of points and then the dimensions")
    table = _table(path, lines, list(_wrapped_rows(path, lines[1:], 4 + dimensions)), count, 4, dimensions)
    xy = table[:, :2] if colmap else table[:, 1::-1] + 0.5
    return Imported(table[:, 4:], xy, table[:, 2] * SIFT_WIDTH, unused=("orientations",))


def read_oxford(path: Path) -> Imported:
    lines = _lines(path)
    dimensions, count = _counts(path, lines[:2], "the dimensions and then the number of points")
    rows = [(number, _numbers(path, number, line)) for number, line in lines[2:]]
    table = _table(path, lines, rows, count, 5, dimensions)
    a, b, c = table[:, 2:5].T
    # The ellipse ax² + 2bxy + cy² = 1 has the area π/√(ac − b²). A degenerate one gets the width 0.
    determinant = a * c - b * b
    width = 2 * np.where(determinant > 1 / LARGEST, determinant, np.inf) ** -0.25
    return Imported(table[:, 5:], table[:, :2] + 0.5, width, unused=("the ellipses' shapes",))


def read_rows(path: Path) -> Imported:
    """Read one descriptor per line, as `numpy.savetxt` or pandas (with its header and index) writes them.

    Two to five extra numbers before a SIFT descriptor are its keypoint, starting with x and y as in VLFeat.
    """
    lines = [line for line in _lines(path) if not line[1].startswith("#")]
    if any(map(is_photo, lines[-1][1].translate(_SEPARATORS).split())):
        raise matrix_error(path)
    rows = [(number, _numbers(path, number, line.translate(_SEPARATORS))) for number, line in lines]
    width = len(rows[0][1])
    if rows[1:] and np.array_equal(rows[0][1], np.arange(width)):
        has_index = lines[0][1][0] in ",;"
        rows = [(number, values[has_index:]) for number, values in rows[1:]]
    table = _table(path, lines, rows, len(rows), 0, width)
    leading = width % 128
    if width < 128 or not 2 <= leading <= 5 or (table[:, leading:] % 1).any():
        return checked(str(path), table)
    scale = table[:, 2] * SIFT_WIDTH if leading in (3, 4) else None
    unused = ("the keypoints' further columns",) * (leading > 3)
    return Imported(table[:, leading:], table[:, :2] + 0.5, scale, unused=unused)


def _lines(path: Path) -> list[_Line]:
    numbered = enumerate(read_text(path).splitlines(), 1)
    return [(number, text) for number, line in numbered if (text := line.strip())]


def _counts(path: Path, lines: Sequence[_Line], meaning: str) -> list[int]:
    """Parse the two counts in a header. `meaning` describes them for error messages."""
    counts = []
    for number, line in lines:
        values = _numbers(path, number, line)
        if (values < 0).any() or (values % 1).any():
            raise line_error(path, number, f"expected {meaning}, not {line[:40]!r}. Write the file again.")
        counts += [int(value) for value in values]
    if len(counts) != 2:
        raise line_error(path, lines[-1][0] if lines else 1, f"expected {meaning}. Write the file again.")
    return counts


def _numbers(path: Path, number: int, text: str) -> NDArray[np.float64]:
    try:
        values = np.array(text.split(), np.float64)
    except ValueError as error:
        raise line_error(path, number, f"{str(error)[:80]}. Write the file again.") from error
    if not (np.abs(values) < LARGEST).all():
        raise line_error(path, number, "a value is NaN or infinite. Leave out that point.")
    return values


def _wrapped_rows(
    path: Path, lines: Sequence[_Line], width: int
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Join points that are wrapped over several lines. Yields (first line's number, values) for each."""
    parts: list[NDArray[np.float64]] = []
    start = length = 0
    for number, line in lines:
        start = start if parts else number
        parts.append(_numbers(path, number, line))
        length += len(parts[-1])
        if length >= width or number == lines[-1][0]:
            yield start, np.concatenate(parts)
            parts, length = [], 0


def _table(
    path: Path,
    lines: Sequence[_Line],
    rows: Sequence[tuple[int, NDArray[np.float64]]],
    count: int,
    leading: int,
    dimensions: int,
) -> NDArray[np.float64]:
    """Stack the rows into shape (count, leading + dimensions): keypoint values, then the descriptor."""
    for number, values in rows:
        if len(values) != leading + dimensions or not dimensions:
            raise line_error(
                path,
                number,
                f"this point has {len(values)} numbers, and needs {leading} for its keypoint and "
                f"{dimensions} for its descriptor. Write the file again.",
            )
    if len(rows) != count:
        raise line_error(
            path,
            rows[count][0] if len(rows) > count else lines[-1][0],
            f"the header announces {count:,} points, and the file has {len(rows):,}. Write it again.",
        )
    return np.array([values for _, values in rows]) if rows else np.empty((0, leading))
