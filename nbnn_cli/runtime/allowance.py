"""The share of a machine that SLURM or a container has given this process."""

import contextlib
import functools
import math
import os
from pathlib import Path

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def slurm_number(name: str) -> int:
    """The value of the job's variable SLURM_<name>, or 0 if there is none."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


@functools.cache
def cgroup_limits() -> tuple[float, float]:
    """The CPUs and the bytes of memory that Linux's control groups allow, of version 1 or 2. Each may be inf.

    A limit may be set on the process's own group, or on any above it.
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
    """The text of a file, or that of those named files in a folder that can be read."""
    texts = []
    for file in [place / name for name in names] or [place]:
        with contextlib.suppress(OSError):
            texts.append(file.read_text("utf-8", "replace"))
    return " ".join(texts)
