"""How much memory this process may use."""

import os

MEGABYTE = 1 << 20


def usable_memory() -> float:
    """In bytes. SLURM states a job's share of the node in one of two ways."""
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        return megabytes * MEGABYTE
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        return megabytes * MEGABYTE * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else float("inf")
