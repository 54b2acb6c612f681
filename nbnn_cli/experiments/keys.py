"""TOML values checked against the types of a settings class."""

import math
import types
import typing
from collections.abc import Mapping
from typing import Any

from nbnn_cli.core.errors import SettingsError, suggestion

_WANTED = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}


def field_types(kind: type) -> dict[str, Any]:
    """The fields that a config may set. Each run gives its own seed to all stages."""
    return {name: hint for name, hint in typing.get_type_hints(kind).items() if name != "seed"}


def checked(table: Mapping[str, Any], hints: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values in the types of `hints`, where a nested mapping stands for a nested table."""
    values = {}
    for key, value in table.items():
        if key not in hints:
            raise SettingsError(f"There is no key {prefix + key!r}. {_advice(key, hints)}")
        if isinstance(hints[key], Mapping):
            values[key] = checked(_converted(value, dict, prefix + key), hints[key], f"{prefix}{key}.")
        else:
            values[key] = _converted(value, hints[key], prefix + key)
    return values


def _advice(key: str, hints: Mapping[str, Any]) -> str:
    if key == "seed":
        return "Set `seeds` or `runs`, outside the stages' tables."
    for name, inner in hints.items():
        if isinstance(inner, Mapping) and key in inner:
            return f"Did you mean '{name}.{key}'?"
    others = " Other options of sbatch go under [slurm.options]." if "options" in hints else ""
    return suggestion(key, hints) + others


def _converted(value: Any, hint: Any, key: str) -> Any:
    if typing.get_origin(hint) is types.UnionType:  # TOML has no None.
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is tuple:
        inner = typing.get_args(hint)[0]
        if isinstance(value, list):
            return tuple(_converted(item, inner, f"Each item of {key}") for item in value)
        advice = f"Write [[{key}]]." if inner is dict else f"Did you mean [{value!r}]?"
        raise SettingsError(f"{key} must be a list. {advice}")
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint or (hint is float and not math.isfinite(value)):
        raise SettingsError(f"{key} must be {_WANTED[hint]}, not {value!r}.")
    return value
