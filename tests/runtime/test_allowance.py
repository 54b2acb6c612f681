"""A job or a container uses its own share of CPUs and memory, and not the machine's."""

import os

import pytest

from nbnn_cli.runtime import allowance
from nbnn_cli.runtime.memory import MEGABYTE, usable_memory
from nbnn_cli.runtime.threads import thread_count


@pytest.fixture(autouse=True)
def large_node(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(allowance, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(allowance, "_CGROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    allowance.cgroup_limits.cache_clear()
    yield
    allowance.cgroup_limits.cache_clear()


@pytest.mark.parametrize(
    ("variables", "cpus", "megabytes"),
    [
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_NODE": "100"}, 4, 100),
        ({"CPUS_ON_NODE": "8", "MEM_PER_CPU": "10"}, 8, 80),
        ({"MEM_PER_NODE": "0", "MEM_PER_GPU": "50", "GPUS_ON_NODE": "2", "CPUS_PER_TASK": ""}, 64, 100),
    ],
)
def test_a_slurm_job(monkeypatch, variables, cpus, megabytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (thread_count(None), usable_memory()) == (cpus, megabytes * MEGABYTE)


@pytest.mark.parametrize(
    "files",
    [
        {
            "memberships": "0::/job/step\n",
            "job/cpu.max": "250000 100000\n",
            "job/memory.max": "5000000\n",
            "job/step/cpu.max": "max 100000\n",
            "job/step/memory.max": "max\n",
        },
        {
            "memberships": "4:memory:/job\n3:cpu,cpuacct:/docker/unseen\n1:name=systemd:/\n",
            "cpu,cpuacct/cpu.cfs_quota_us": "250000\n",
            "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": "9223372036854771712\n",
            "memory/job/memory.limit_in_bytes": "5000000\n",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_control_group(saved, files):
    for name, text in files.items():
        saved(name, text)
    assert (thread_count(None), usable_memory()) == (3, 5_000_000)


def test_no_quota(saved):
    for name, text in (
        ("memberships", "1:cpu:/"),
        ("cpu/cpu.cfs_quota_us", "-1"),
        ("cpu/cpu.cfs_period_us", "9"),
    ):
        saved(name, text)
    assert thread_count(None) == 64
