"""Whatever a folder is called, every make target hands its name on as one word."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")

ROOT = Path(__file__).parents[1]
NAMES = ["a$b $$c `touch run` $(shell touch run) ${HOME}", 'it\'s "é", #1; (50%) \\ *', "two\ntouch run"]


@pytest.fixture
def make(saved, tmp_path):
    """Runs make on programs that only note their arguments and $NBNN_DATA. Gives those words."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "make", tmp_path / "make")
    saved("pyproject.toml")
    for name in ("python", "nbnn", "lint-imports"):
        saved(f".venv/bin/{name}", '#!/bin/sh\nprintf "%s\\0" "$@" "$NBNN_DATA" >> words\n').chmod(0o755)

    def run(*arguments, **environment):
        saved("words")
        command, environment = ["make", *arguments], environment | {"PATH": os.environ["PATH"]}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
        assert not (tmp_path / "run").exists()
        return set((tmp_path / "words").read_bytes().decode().split("\0"))

    return run


@pytest.mark.parametrize("name", NAMES)
def test_every_target_keeps_the_names_of_folders(make, name):
    makefiles = "".join(path.read_text("utf-8") for path in (ROOT / "Makefile", *ROOT.glob("make/*.mk")))
    using = set()
    for target in re.findall(r"^([a-z0-9-]+):.*## ", makefiles, re.MULTILINE):
        words = make(
            target, f"DATA=FOLDER{name}", f"OUT=FOLDER{name}", f"RUNS=FOLDER{name}", f"ONLY=FOLDER{name}"
        )
        folders = [word for word in words if "FOLDER" in word]
        assert all(re.fullmatch(rf"FOLDER{re.escape(name)}(/[\w/.-]+)?", word) for word in folders), target
        using |= {target} if folders else set()
    assert {"demo", "kills", "bench", "table1", "skin", "data", "reproduce", "reproduce-quick"} <= using


@pytest.mark.parametrize("name", NAMES)
def test_the_data_folder_may_come_from_the_environment(make, name):
    assert f"{name}/skin/Skin_NonSkin.txt" in make("reproduce", NBNN_DATA=name)
    assert name in make("test", f"NBNN_DATA={name}")
    assert "--data" not in make("demo", DATA=name)
