"""`train` and `predict` with their defaults, beside a linear probe on the same network."""

import itertools
import json
import os
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.network.hub import locate
from nbnn_cli.search import native
from scripts.bench.commands import Cost, Shell, open_shell
from scripts.bench.results import Row, Section, Target, text_of
from scripts.bench.workbench import Workbench
from scripts.parts import photos_by_class

_HERE = Path(__file__).parent
_ADDED = 10
_ROUNDS = 3
_ON_TORCH = "Probe on PyTorch"


class Costs(NamedTuple):
    train: Cost
    predict: Cost
    predict_one: Cost
    accuracy: float


def whole_commands(bench: Workbench) -> Section:
    few, many = (12, 16) if bench.tiny else (100, 300)
    known, new = (_in_turn(bench, part) for part in ("tune", "report"))
    lists = {
        "few": known[:few],
        "many": known[:many],
        "added": known[many : many + _ADDED],
        "all": known[: many + _ADDED],
        "new": new[:many],
        "one": new[:1],
    }
    locate(ExtractSettings.deep_model)
    locate(ExtractSettings.deep_model, "main")
    # Nobody's time is to include a call to the hub.
    with open_shell(bench) as shell, mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        for name, rows in lists.items():
            shell.write_list(name, rows)
        shell.python(str(_HERE / "export_onnx.py"))  # This also brings PyTorch's files into memory.
        programs = {
            "nbnn": partial(_nbnn, shell, ""),
            "nbnn, `--deep-patches 256`": partial(_nbnn, shell, "--deep-patches 256"),
            _ON_TORCH: partial(_probe, shell, "probe_on_torch.py"),
            "Probe on ONNX Runtime": partial(_probe, shell, "probe_on_onnx.py"),
        }
        # In turns, so that a slow spell of the machine hits all alike.
        rounds = [{name: run() for name, run in programs.items()} for _ in range(_ROUNDS)]
        shell.nbnn("train many.csv -o many.h5")
        larger = shell.nbnn("predict many.h5 new.csv --csv labels.csv")
        lines = "update many.h5 added.csv -o updated.h5", "train all.csv -o all.h5"
        update, anew = np.transpose([[shell.nbnn(line).seconds for line in lines] for _ in range(_ROUNDS)])

    seconds = {
        name: np.transpose([[cost.seconds for cost in each[name][:3]] for each in rounds])
        for name in programs
    }
    columns = f"Train on {few}, s", f"Predict {many}, s", "Predict 1, s"
    rows: list[Row] = [
        {"Program": name, **dict(zip(columns, seconds[name].tolist(), strict=True))}
        | {"Memory of predicting, MB": each.predict.megabytes, "Accuracy, %": 100 * each.accuracy}
        for name, each in rounds[0].items()
    ]
    speedups = seconds[_ON_TORCH].mean(axis=1) / seconds["nbnn"].mean(axis=1)
    targets = [
        Target("`train` against the probe on PyTorch", speedups[0], 1),
        Target("`predict` against the probe on PyTorch", speedups[1], 3 if _has_vnni() else 2),
        Target("`predict` of one photo against the probe on PyTorch", speedups[2], 5),
        Target(
            f"Memory of `predict` with a model of {many} photos", larger.megabytes, 500, " MB", at_most=True
        ),
        Target(f"`update` with {_ADDED} photos against training anew", anew.mean() / update.mean(), 5),
    ]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "torch", "transformers"))
    note = (
        f"Graz-02 at 640 by 480 pixels, {_ROUNDS} runs, with {libraries}. Adding {_ADDED} photos to a "
        f"model of {many} takes {text_of(update.tolist())} s, and training anew {text_of(anew.tolist())} s."
    )
    return Section(note, rows, targets)


def _in_turn(bench: Workbench, part: str) -> list[tuple[Path, str]]:
    """The photos with their labels, one class after another."""
    classes = photos_by_class(bench.data, "graz02", part)
    columns = ([(photo, label) for photo in photos] for label, photos in classes.items())
    return [row for turn in itertools.zip_longest(*columns) for row in turn if row]


def _nbnn(shell: Shell, options: str) -> Costs:
    return Costs(
        shell.nbnn(f"train few.csv -o model.h5 --preset deep {options}"),
        shell.nbnn("predict model.h5 new.csv --csv labels.csv --json scores.json"),
        shell.nbnn("predict model.h5 one.csv --csv labels.csv"),
        json.loads((shell.folder / "scores.json").read_text("utf-8"))["accuracy"],
    )


def _probe(shell: Shell, script: str) -> Costs:
    program = str(_HERE / script)
    train, predict = shell.python(program, "train", "few.csv"), shell.python(program, "predict", "new.csv")
    return Costs(train, predict, shell.python(program, "predict", "one.csv"), float(predict.output))


def _has_vnni() -> bool:
    return "avx512" in native.available_paths()
