"""Debian's SLURM as one node on loopback, with its config, state and munge socket in one folder."""

import contextlib
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

_CONFIG = """\
ClusterName=nbnn
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
KillWait=1
MaxArraySize=3
MessageTimeout=4
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=16384
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1 GraceTime=1
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=short Nodes=ALL MaxTime=60
"""


def until(condition, seconds=600):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.1)
    return value


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@contextlib.contextmanager
def one_node(monkeypatch):
    """Gives the controller's process."""
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        assert shutil.which(program), f"There is no {program}. Run: apt-get install slurm-wlm munge"
    # The daemons listen on the address of the host's name.
    address = socket.gethostbyname(socket.gethostname())
    assert ipaddress.ip_address(address).is_loopback, "The host's name must mean loopback in /etc/hosts."
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_"))]:
        monkeypatch.delenv(name)

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))  # Short, for sockets.
        folder.chmod(0o755)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
            ports = first.getsockname()[1], second.getsockname()[1]
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        config = _CONFIG.format(host=host, address=address, ports=ports, user=user, folder=folder)
        (folder / "slurm.conf").write_text(config)
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)
            return daemon

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged", "--foreground", *(f"--{option}={folder}/munge.{end}" for option, end in files.items())
        )
        until((folder / "munge.socket").exists, 20)
        controller = start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: output("sinfo", "--noheader", "--format=%t") == "idle", 60)
        try:
            yield controller
        finally:
            for job in output("squeue", "--noheader", "--format=%F").split():
                output("scancel", job)
            until(lambda: not output("squeue", "--noheader"))
