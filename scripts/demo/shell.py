"""Running nbnn's commands as a user would type them, and reading the tables that they write."""

import csv
import shlex
from pathlib import Path

from nbnn_cli.cli.main import cli
from nbnn_cli.runtime.csv_files import unescaped


def nbnn(line: str) -> str:
    """Print a command, run it, and return it as printed. A failure ends the demo, with its own message."""
    command = f"nbnn {line}"
    print(f"\n$ {command}", flush=True)
    try:
        cli.main(shlex.split(line), "nbnn")  # In this process, which saves a second of imports each time.
    except SystemExit as ended:
        if ended.code:
            raise
    return command


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


def heading(title: str) -> str:
    """Print the title of a job, and return it."""
    print(f"\n\n{title}\n{'=' * len(title)}", flush=True)
    return title


def read_rows(table: str) -> list[dict[str, str]]:
    with Path(table).open(encoding="utf-8-sig", newline="") as stream:
        return [{column: unescaped(cell) for column, cell in row.items()} for row in csv.DictReader(stream)]
