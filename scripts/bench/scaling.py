"""What each stage costs at two sizes, ten times apart."""

from pathlib import Path

import h5py

from scripts.bench.commands import Shell, open_shell
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench

_EVERY = 13
"""One photo in so many is a query."""
_STAGES = {
    "`extract`": "extract known.csv -o features.h5",
    "`merge`": "merge 0.h5 1.h5 -o merged.h5",
    "`index`": "index features.h5 -o index.h5",
    "`distances`": "distances queries.h5 --index index.h5 -o distances.h5",
}


def measure(bench: Workbench) -> Section:
    """The scenes are dealt into two classes, so that the reference sets are as large as they can be."""
    photos = sorted((bench.data / "scenes").glob("*/*"))
    photos = photos[:: len(photos) // bench.size(len(photos))]
    queries = photos[::_EVERY]
    known = [(photo, "ab"[2 * row // len(photos)]) for row, photo in enumerate(photos) if row % _EVERY]
    with open_shell(bench) as shell:
        shell.write_list("queries", [(photo, "") for photo in queries])
        shell.nbnn("extract queries.csv -o queries.h5")
        rows = [row for some in (known[::10], known) for row in _costs(shell, some)]
        asked = _descriptors(shell, "queries.h5")
    note = f"Dense SIFT of the scenes, in two sets. `distances` searches both for {asked:,} descriptors."
    return Section(note, sorted(rows, key=lambda row: list(_STAGES).index(str(row["Stage"]))))


def _costs(shell: Shell, photos: list[tuple[Path, str]]) -> list[Row]:
    shell.write_list("known", photos)
    for shard in range(2):
        shell.nbnn(f"extract known.csv --shard {shard}/2 -o {shard}.h5")
    rows: list[Row] = []
    for stage, line in _STAGES.items():
        cost = shell.nbnn(line)
        rows.append(
            {
                "Stage": stage,
                "Descriptors": _descriptors(shell, "features.h5"),
                "CPU seconds": cost.cpu_seconds,
                "Peak memory, MB": cost.megabytes,
                "File, MB": (shell.folder / line.split()[-1]).stat().st_size / 2**20,
            }
        )
    return rows


def _descriptors(shell: Shell, name: str) -> int:
    with h5py.File(shell.folder / name) as file:
        return len(file["descriptors/0/vectors"])
