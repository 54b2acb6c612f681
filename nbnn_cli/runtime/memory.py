"""How much memory this process may use."""

import math
import os

from nbnn_cli.runtime.allowance import cgroup_limits, slurm_number

MEGABYTE = 1 << 20


def usable_memory() -> float:
    """The bytes of memory available: the minimum of physical memory, the cgroup limit and the SLURM share."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else math.inf
    share = (
        slurm_number("MEM_PER_NODE")
        or slurm_number("MEM_PER_CPU") * (slurm_number("CPUS_ON_NODE") or 1)
        or slurm_number("MEM_PER_GPU") * (slurm_number("GPUS_ON_NODE") or 1)
    )
    return min(machine, cgroup_limits()[1], share * MEGABYTE or math.inf)
