"""Nothing is sent, and no identifier is stored.

The programs run under strace, in a network namespace with no way out, so a failure sends nothing either.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.photos import write_classes

CLOSED = ["unshare", "--user", "--map-root-user", "--net"]
OPT_OUTS = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK", "CI")

COMMANDS = """
from nbnn_cli.cli.main import cli
for command in (
    "train photos --deep-model tiny -o model.h5",
    "predict model.h5 photos --csv predicted.csv",
    "label photos --deep-model tiny --csv labels.csv --suggest 2",
):
    cli.main(command.split(), standalone_mode=False)
"""
LIBRARY = """
from nbnn_cli import Model, Preset, train
Model(train("photos", "model.h5", Preset.named("deep", deep_model="tiny"))).predict("photos/dots/00.png")
"""


@pytest.fixture
def observe(tiny, tmp_path):
    """Runs a program. Returns the internet sockets that it opened, and the files that it left at home."""
    tools = all(map(shutil.which, ("unshare", "strace")))
    if not tools or subprocess.run([*CLOSED, "strace", "true"], capture_output=True).returncode:
        pytest.skip("strace cannot run in a network namespace here")
    write_classes(tmp_path / "photos", 3)
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    environment = {
        name: value for name, value in os.environ.items() if name not in OPT_OUTS and "XDG_" not in name
    }

    def run(program):
        tracing = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=socket", "--output", trace]
        command = [*CLOSED, *tracing, sys.executable, "-c", program]
        subprocess.run(command, cwd=tmp_path, env=environment | {"HOME": str(home)}, check=True)
        left = [file.relative_to(home) for file in home.rglob("*") if file.is_file()]
        return re.findall(r"socket\(AF_INET.*", trace.read_text()), left

    return run


@pytest.mark.parametrize("program", [COMMANDS, LIBRARY], ids=["commands", "library"])
def test_no_socket_is_opened_and_nothing_is_left_at_home(observe, program):
    assert observe(program) == ([], [])


def test_the_observer_sees_a_socket_and_a_file(observe):
    sockets, left = observe("import pathlib, socket; socket.socket(); (pathlib.Path.home() / 'id').touch()")
    assert (len(sockets), len(left)) == (1, 1)


@pytest.mark.parametrize(("given", "expected"), [("", "1"), ("0", "0")])
def test_the_user_s_own_setting_wins(given, expected):
    """This does not load ONNX Runtime."""
    program = "import nbnn_cli, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": given}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment).decode().strip() == expected
    )
