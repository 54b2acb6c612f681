"""Table formats that declare their column types: Weka's ARFF, and Orange's two kinds of header."""

import csv
import io
import re
from typing import NamedTuple

import arff

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.sheets import Sheet

_NOT_ARFF_COMMENT = re.compile(r"\s*[^%\s]")
_ARFF_TYPES = re.compile(r"""(?im)^(@attribute +('.*?'|".*?"|\S+) +)(date|integer|numeric|real)\b.*""")
_ORANGE_NUMBERS, _ORANGE_TEXT = {"c", "continuous"}, {"d", "discrete", "s", "string", "text", "t", "time"}
_LIBSVM = re.compile(r"[-+.\d]+( +\d+:[-+.\deE]+){2,}\s*")
_ORANGE_PREFIX = re.compile(r"(?:(?=\w)([cmiw]?)([CDST]?)#(?=.))?(.*)", re.DOTALL)
_ORANGE_ROLES = {"", "class", "c", "meta", "m", "ignore", "i", "weight", "w"}


class Declared(NamedTuple):
    """What a table's own header declares about its columns."""

    sheet: Sheet
    names: list[str]
    """The column names. A column that is declared to be neither a feature nor the label has an empty one."""
    first_line: int
    """The line number at which the data rows begin."""
    nominal: set[int]
    """The indices of the categorical columns."""
    label: str | None = None


def declared(sheet: Sheet) -> Declared | None:
    """Read the declarations of an ARFF or Orange table, or return None for any other table."""
    first = next(filter(_NOT_ARFF_COMMENT.match, sheet.lines), "")
    if first.lstrip().lower().startswith(("@relation", "@attribute")):
        return _arff(sheet)
    if _LIBSVM.fullmatch(first):
        raise NbnnError(
            f"{sheet.path} is in LIBSVM's format. Save it as CSV: scikit-learn's load_svmlight_file reads it."
        )
    return _orange(sheet) or _orange_prefixes(sheet)


def _arff(sheet: Sheet) -> Declared:
    """Parse ARFF with liac-arff, and convert its rows to CSV so that they are read like any other table's."""
    text = "\n".join(line.strip().replace("\t", " ") for line in sheet.lines)
    try:
        # Read numbers and dates as strings, because liac-arff rejects dates and truncates integers.
        content = arff.loads(_ARFF_TYPES.sub(r"\1string", text))
    except (arff.ArffException, ValueError) as error:
        raise NbnnError(f"{sheet.path} is not valid ARFF: {error} Correct it, or save it as CSV.") from error
    stream = io.StringIO(newline="")
    csv.writer(stream).writerows(["?" if cell is None else cell for cell in row] for row in content["data"])
    stream.seek(0)
    names = [name for name, _ in content["attributes"]]
    nominal = {at for at, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)}
    return Declared(Sheet(sheet.path, stream.readlines(), ","), names, 1, nominal)


def _orange(sheet: Sheet) -> Declared | None:
    """Parse Orange's three header rows: names, types and roles.

    A type is a keyword such as "continuous", or the column's categories separated by spaces.
    """
    if len(sheet.head) < 3:
        return None
    names, types, roles = ([cell.strip() for cell in row.cells] for row in sheet.head[:3])
    roles = [role.partition(" ")[0] for role in roles] if sheet.head[2].line == 3 else []
    known = [kind in _ORANGE_NUMBERS | _ORANGE_TEXT for kind in types]
    listed = all(is_known or " " in kind for is_known, kind in zip(known, types, strict=True))
    if not (any(known) and listed and set(roles) <= _ORANGE_ROLES) or sheet.delimiter not in "\t,":
        return None
    if max(map(len, types)) == 1 and sheet.head[3:] and max(map(len, sheet.head[3].cells)) == 1:
        return None  # This is data made of single letters, some of which happen to be `c` and `d`.
    role_of = dict(zip(names, (role[:1] for role in roles), strict=False))
    label = next((name for name in names if role_of.get(name) == "c"), None)
    names = [name if role_of.get(name, "") in "c" else "" for name in names]
    nominal = {at for at, kind in enumerate(types) if kind not in _ORANGE_NUMBERS}
    return Declared(sheet, names, 4, nominal, label)


def _orange_prefixes(sheet: Sheet) -> Declared | None:
    """Parse Orange's one-row header, where `cD#kind` is a categorical label and `mS#name` is metadata."""
    columns = [_ORANGE_PREFIX.findall(cell.strip())[0] for row in sheet.head[:1] for cell in row.cells]
    if not any(role for role, _, _ in columns):
        return None
    names = [name if role in "c" else "" for role, _, name in columns]
    nominal = {at for at, (_, kind, _) in enumerate(columns) if kind in ("D", "S")}
    label = next((name for role, _, name in columns if role == "c"), None)
    return Declared(sheet, names, sheet.head[0].line + 1, nominal, label)
