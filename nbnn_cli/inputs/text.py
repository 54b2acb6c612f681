"""Reading text files in the encodings that spreadsheets and editors use, and errors that name a line."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.progress import log

_OTHER_ENCODING = ", or is in an encoding that is not read, such as Windows-1251 or Shift JIS"


def read_error(path: Path, error: OSError) -> NbnnError:
    return NbnnError(f"Cannot read {path}: {error.strerror or error}. Check the path.")


def line_error(path: Path, line: int, problem: str) -> NbnnError:
    return NbnnError(f"{path}, line {line}: {problem}")


def read_text(path: Path) -> str:
    """Read a file in UTF-8, UTF-16 with a byte order mark, or Windows-1252. Line endings are kept."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise read_error(path, error) from error
    # These options turn off the detector's statistics, which expect prose and not file names or numbers. The
    # first encoding that can decode the bytes wins.
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=math.inf,
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        line = content.count(b"\n", 0, content.find(0)) + 1
        cause = f": it has a NUL byte on line {line}" if 0 in content else _OTHER_ENCODING
        raise NbnnError(f"{path} is not a text file{cause}. Save it as plain text or CSV, in UTF-8.")
    if match.encoding == "cp1252":
        # Single-byte encodings cannot be told apart from a few names, so show the user an example to check.
        word = next(re.finditer(r"\w{0,20}[^\0-\x7f]\w{0,20}|$", text))[0]
        log.warning(
            f"{path} is not UTF-8, and was read as Windows-1252. If {word!r} looks wrong, save it as UTF-8: "
            f"in Windows-1251, for one, it is {word.encode('cp1252').decode('cp1251', 'replace')!r}.",
            extra={"topic": match.encoding},
        )
    elif match.encoding != "utf_8":
        name = match.encoding.upper().replace("_", "-")
        log.info(f"{path} is not UTF-8, and was read as {name}.", extra={"topic": match.encoding})
    return text
