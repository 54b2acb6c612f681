"""CPU and memory limits that SLURM or a container imposes on this process."""

import contextlib
import functools
import math
import os
from pathlib import Path

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def slurm_number(name: str) -> int:
    """Return the environment variable `SLURM_<name>` as an integer, or 0 if it is unset or not a number."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


@functools.cache
def cgroup_limits() -> tuple[float, float]:
    """Return the number of CPUs and the bytes of memory that Linux cgroups (v1 or v2) allow this process.

    A limit may be set on the process's own group or on any ancestor, and the smallest applies. A value is
    infinite if there is no limit.
    """
    cpus = memory = math.inf
    for membership in _text(_MEMBERSHIPS).splitlines():
        _, controllers, group = membership.split(":", 2)
        for level in (Path(group), *Path(group).parents):
            folder = _CGROUPS / controllers / level.relative_to("/")
            with contextlib.suppress(ValueError):  # With no limit, a file is absent, or holds "max" or -1.
                quota, period = _text(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us").split()
                cpus = min(cpus, int(quota) / int(period)) if int(quota) > 0 else cpus
            with contextlib.suppress(ValueError):
                memory = min(memory, int(_text(folder, "memory.max", "memory.limit_in_bytes")))
    return cpus, memory


def _text(place: Path, *names: str) -> str:
    """Read the file `place`, or join the texts of the files `names` in it. Unreadable files are skipped."""
    texts = []
    for file in [place / name for name in names] or [place]:
        with contextlib.suppress(OSError):
            texts.append(file.read_text("utf-8", "replace"))
    return " ".join(texts)
