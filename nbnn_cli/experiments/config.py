"""Reading a TOML config into cases: one for each combination of a [[data]], a [[variant]] and a [[method]].

The top level and those three entries are layers that take the same keys, and a later layer overrides an
earlier one. A list of numbers in place of one number is a sweep, which gives a case for each value.
"""

import contextlib
import itertools
import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError, SettingsError
from nbnn_cli.core.limits import MAX_CONFIG_DEPTH, MAX_EXPERIMENT_RUNS
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import (
    NETWORK,
    DetectSettings,
    ExtractSettings,
    IndexSettings,
    LearnSettings,
    PhotoSettings,
    SplitSettings,
    require,
    require_choice,
)
from nbnn_cli.experiments.keys import checked, field_types, sweepable
from nbnn_cli.experiments.settings import (
    BASELINES,
    SHARDED_STAGES,
    STAGES,
    BaselineSettings,
    Case,
    CaseSettings,
    Experiment,
    Resources,
    sweep_name,
)
from nbnn_cli.features.registry import DESCRIBERS
from nbnn_cli.inputs.text import read_text
from nbnn_cli.search.backends import AUTO, BACKENDS
from nbnn_cli.stages.index import remembered_settings

Layer = dict[str, Any]
"""The keys and tables of the top level, or of one [[data]], [[variant]] or [[method]]."""

_TABLES = {
    "select": PhotoSettings,
    "extract": ExtractSettings,
    "split": SplitSettings,
    "index": IndexSettings,
    "learn": LearnSettings,
    "detect": DetectSettings,
    "baseline": BaselineSettings,
}
"""The settings class behind each table of a layer."""
_GENERAL = ""
"""The table name under which the keys outside any table are kept."""
_LISTS = ("data", "variant", "method")
# The schemas, as `checked` takes them: of any layer, of an entry in a list, of [slurm], and of the top level.
_LAYER = sweepable(field_types(CaseSettings) | {name: field_types(each) for name, each in _TABLES.items()})
_LAYER["runs"] = int
_LAYER["split"]["file"] = str
_ENTRY = _LAYER | {"name": str, "only": tuple[str, ...]}
_SLURM = field_types(Resources) | dict.fromkeys(STAGES, field_types(Resources))
_TOP = _LAYER | {"title": str, "slurm": _SLURM} | dict.fromkeys(_LISTS, tuple[dict, ...])

_LONG_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\n])*+"|'[^'\n]*+')[ \t]*+){{{MAX_CONFIG_DEPTH}}}"""
)
"""Matches a key like a.b.c with more than MAX_CONFIG_DEPTH parts."""

_KEPT_UNDER_PRESET = ("objects", "backend")
"""A preset discards the `extract` and `index` settings of earlier layers, except these keys of `index`."""


def read_config(path: Path, data: Path = Path()) -> Experiment:
    """Read and validate a config. Its paths are relative to the folder `data`."""
    document = _parse_toml(path)
    with _errors_at(path):
        top = checked(document, _TOP)
        resources = _resources(top.get("slurm", {}))
    lists = [_entries(path, kind, top.get(kind) or [{"name": ""}]) for kind in _LISTS]
    check_runs(path, math.prod(map(len, lists)))
    rows = [entry["name"] for entries in lists[:2] for entry in entries if entry["name"]]
    with _errors_at(path):
        for name in (name for entries in lists for entry in entries for name in entry.get("only", ())):
            require_choice("data set or variant", name, rows)
    cases, runs = [], 0
    for entries in itertools.product(*lists):
        names = [entry["name"] for entry in entries]
        if all("only" not in entry or set(entry["only"]) & set(names[:2]) for entry in entries):
            with _errors_at(path, *names):
                values = _merged([top, *entries])
                general = values[_GENERAL]
                features = general.get("features")
                # Without a preset, the index takes its defaults from the preset that made the features file.
                if features and not general.get("preset") and (data / features).is_file():
                    values["index"] = vars(remembered_settings(data / features)) | values["index"]
                sweeps = _sweeps(values)
                runs += math.prod(map(len, sweeps.values())) * max(1, len(general.get("seeds", ())))
                check_runs(path, runs)
                for point in itertools.product(*sweeps.values()):
                    cases.append(_case(names, values, dict(zip(sweeps, point, strict=True))))
    _check_cases(path, cases)
    with _errors_at(path):
        require(
            not resources["extract"].has_gpu or any(_uses_gpu(case) for case in cases),
            "[slurm] asks for a GPU, which no method would use: only DINOv2 in float32 runs on one. Remove "
            'the GPU, or set extract.deep_precision = "float32" with preset = "deep".',
        )
    return Experiment(path.stem, top.get("title", path.stem), tuple(cases), resources)


def _uses_gpu(case: Case) -> bool:
    describes = not case.general.features and NETWORK in case.extract.descriptors
    return describes and case.extract.deep_precision == "float32"


def check_runs(path: Path, runs: int) -> None:
    """Refuse a config that would make more than MAX_EXPERIMENT_RUNS runs."""
    if runs > MAX_EXPERIMENT_RUNS:
        raise NbnnError(
            f"{path} would make more runs than the limit of {MAX_EXPERIMENT_RUNS:,}. Ask for fewer seeds or "
            "shorter sweeps, or divide the methods among several configs."
        )


def _parse_toml(path: Path) -> Layer:
    """Parse the file, and refuse one that is nested deeper than MAX_CONFIG_DEPTH."""
    text = read_text(path)
    too_deep = NbnnError(f"{path} is nested deeper than the limit of {MAX_CONFIG_DEPTH}. Check its brackets.")
    if _LONG_DOTTED_KEY.search(text):  # tomllib needs quadratic time and memory for such a key.
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise NbnnError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and paths forward slashes."
        ) from None
    level: list[Any] = [document]
    for _ in range(MAX_CONFIG_DEPTH):
        inner = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inner if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return document


@contextlib.contextmanager
def _errors_at(*place: object) -> Iterator[None]:
    """Prefix a SettingsError with its place in the config, and report it as bad input, not bad usage."""
    try:
        yield
    except SettingsError as error:
        raise NbnnError(f"{', '.join(str(each) for each in place if each)}: {error}") from None


def _entries(path: Path, kind: str, tables: Sequence[Layer]) -> list[Layer]:
    """Validate the entries of one list, such as [[data]]."""
    entries = []
    for number, table in enumerate(tables, 1):
        with _errors_at(path, f"[[{kind}]] number {number}"):
            entries.append(checked(table, _ENTRY))
            require("name" in table, 'It has no name. Add name = "…".')
    return entries


def _merged(layers: Sequence[Layer]) -> Layer:
    """Combine the layers, later ones winning, into a dictionary of settings per table."""
    merged: Layer = {name: {} for name in (_GENERAL, *_TABLES)}
    for layer in layers:
        require(not {"runs", "seeds"} <= set(layer), "Give `runs` or `seeds`, not both.")
        if "runs" in layer:
            merged[_GENERAL]["seeds"] = tuple(range(min(layer["runs"], MAX_EXPERIMENT_RUNS + 1)))
        if "preset" in layer:
            merged["extract"] = {}
            merged["index"] = {
                key: value for key, value in merged["index"].items() if key in _KEPT_UNDER_PRESET
            }
        if "features" in layer:
            merged["extract"] = {}
            merged[_GENERAL] |= dict.fromkeys(("photos", "annotations"))
        elif "photos" in layer:
            merged[_GENERAL]["features"] = None
        merged[_GENERAL] |= {key: layer[key] for key in field_types(CaseSettings) if key in layer}
        for key in ("photos", "annotations", "extract"):
            require(
                not (key in layer and merged[_GENERAL].get("features")),
                f"`{key}` has no effect with `features`, which holds the descriptors already. Drop one.",
            )
        for name in _TABLES:
            merged[name] |= layer.get(name, {})
    return merged


def _sweeps(values: Layer) -> dict[tuple[str, str], list[float]]:
    """The values of each swept setting, by (table, key)."""
    return {
        (table, key): each for table in values for key, each in values[table].items() if type(each) is list
    }


def _case(names: Sequence[str], layer: Layer, point: dict[tuple[str, str], float]) -> Case:
    """Build and validate one case. `point` gives the value of each swept setting.

    `names` are those of its data set, its variant and its method.
    """
    values: Layer = {
        table: {key: point.get((table, key), layer[table][key]) for key in layer[table]} for table in layer
    }
    file = values["split"].pop("file", None)
    sizes = layer["split"]["train"] if ("split", "train") in point else []
    most_train = max(sizes, default=None)
    require(
        len({size < 1 for size in sizes}) < 2,
        "split.train mixes fractions with numbers of photos, such as 1. Give one or the other.",
    )
    general = CaseSettings(**values[_GENERAL])
    settings = {name: kind(**values[name]) for name, kind in _TABLES.items()}
    if general.preset is not None:
        require(
            general.preset != AUTO_PRESET,
            'preset = "auto" depends on the machine, and an experiment must not. Name "deep" or "balanced".',
        )
        preset = Preset.named(general.preset, objects=settings["index"].objects)
        settings["extract"] = replace(preset.extract, **values["extract"])
        settings["index"] = replace(preset.index, **values["index"])
    if general.whole_image:
        settings["index"] = replace(settings["index"], objects=())
    sweep = tuple((f"{table}.{key}".lstrip("."), value) for (table, key), value in point.items())
    variant = ", ".join(filter(None, (names[1], sweep_name(sweep))))
    case = Case(
        names[0], variant, names[2], general, **settings, split_file=file, sweep=sweep, most_train=most_train
    )

    for name in case.extract.descriptors:
        require_choice("descriptor", name, DESCRIBERS)
    require_choice("backend", case.index.backend, [AUTO, *BACKENDS])
    require(
        not case.index.objects or bool(general.annotations or general.features),
        "index.objects needs `annotations`.",
    )
    require(
        not case.index.objects or general.classifier not in BASELINES,
        "A baseline finds no boxes. Add whole_image = true.",
    )
    require(not general.draw or bool(case.index.objects), "`draw` needs boxes. Add index.objects.")
    return case


def _check_cases(path: Path, cases: Sequence[Case]) -> None:
    """The checks that involve several cases: unique names, and the targets of `compare_with`."""
    if not cases:
        raise NbnnError(f"{path}: The `only` keys leave nothing to run. Drop one.")
    cells = Counter((case.row, case.method) for case in cases)
    for case in cases:
        with _errors_at(path, case):
            require(cells[case.row, case.method] == 1, "This name is used twice. Give each its own.")
            if (name := case.general.compare_with) is not None:
                others = {other.method: other for other in cases if case.is_comparable(other)}
                require_choice("method", name, others)
                require(
                    {case.general.classifier, others[name].general.classifier}.isdisjoint(BASELINES),
                    "`compare_with` compares distances, which a baseline does not have.",
                )


def _resources(table: Layer) -> dict[str, Resources]:
    """Each stage's resources: the keys of [slurm], overridden by those of [slurm.STAGE]."""
    common = {key: value for key, value in table.items() if key not in STAGES}
    resources = {}
    for stage in STAGES:
        own = table.get(stage, {})
        options = common.get("options", {}) | own.get("options", {})
        named = {name.replace("_", "-"): value for name, value in options.items()}
        no_gpu = {} if stage == "extract" else {"gpus": 0}
        resources[stage] = Resources(**common | no_gpu | own | {"options": named})
        require(
            stage == "extract" or not resources[stage].has_gpu,
            f"The stage {stage} would get a GPU, which only extract can use. Move it to [slurm.extract].",
        )
    require(
        all(each.shards == 1 for stage, each in resources.items() if stage not in SHARDED_STAGES),
        "`shards` belongs under " + " or ".join(f"[slurm.{stage}]" for stage in SHARDED_STAGES) + ".",
    )
    return resources
